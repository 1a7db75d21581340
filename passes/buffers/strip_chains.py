import math
from dataclasses import dataclass, replace

from mtiac.dialects import commands, mtia
from mtiac.dialects.control import strips
from mtiac.dialects.edit import before
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, block_of, blocks_within, ops_in
from mtiac.dialects.views import Source, View, accesses_of
from mtiac.passes.base import Pass


@dataclass(frozen=True)
class StripChains(Pass):
    """Runs a chain of SE commands on a large block strip by strip, each as large as the RE's banks.

    Its temporaries shrink to a strip, and it overlaps the matrix products before and after, which go by such strips.

    Before:
        %t = mtia.alloc : 128x256; mtia.binary %t, %acc, %slope; mtia.binary %y, %acc, %t
    After:
        scf.for %row = 0 to 128 step 32 {
            %t = mtia.alloc : 32x256; mtia.binary %t, %acc[%row], %slope; mtia.binary %y[%row], %acc[%row], %t
        }
    """

    def run(self, function: ir.Operation) -> None:
        most = self.machine.re.banks * self.machine.dpe.tile**2
        for block in blocks_within(function):
            for chain in _chains(block):
                # Fills have no temporaries, and `accumulate-in-re` can drop one that is left whole.
                only_fills = all(attribute_of(op, "function") == "fill" for op in chain)
                if math.prod(_views(chain[0])[0].shape) > most and not only_fills:
                    with before(chain[-1]):
                        _strip(chain, most)


def _views(op: ir.Operation) -> list[View]:
    return [each for each in commands.operands_of(op)[0] if isinstance(each, View)]


class _Lanes:
    """The layouts in which a run of SE commands sees each buffer."""

    def __init__(self) -> None:
        self._written: set[ir.Value] = set()
        self._layouts: dict[ir.Value, set[object]] = {}
        self._crossed = False

    def admit(self, op: ir.Operation) -> bool:
        """Adds `op`, and says whether each lane still depends on that lane alone of whatever the run writes."""
        views = _views(op)
        self._written.add(views[0].buffer)
        for view in views:
            layouts = self._layouts.setdefault(view.buffer, set())
            layouts.add((view.strides, view.offset, view.element_bytes))
            self._crossed |= view.buffer in self._written and len(layouts) > 1
        return not self._crossed


def _chains(block: ir.Block) -> list[list[ir.Operation]]:
    chains: list[list[ir.Operation]] = [[]]
    lanes = _Lanes()
    for op in ops_in(block):
        if op.name in mtia.SE_OPS:
            if not (chains[-1] and _extent(chains[-1][0]) == _extent(op) and lanes.admit(op)):
                chains.append([])
                lanes = _Lanes()
                lanes.admit(op)
            chains[-1].append(op)
        elif not op.name.startswith("arith.") and op.name not in ("mtia.alloc", "mtia.view"):
            chains.append([])
    return [each for each in chains if each]


def _extent(op: ir.Operation) -> tuple[object, ...]:
    out = _views(op)[0]
    return out.shape, out.strides, commands.operands_of(op)[1], attribute_of(op, "core")


def _strip(chain: list[ir.Operation], most: int) -> None:
    out, sizes = _views(chain[0])[0], commands.operands_of(chain[0])[1]
    axis, shape = out.varying[0], list(out.shape)
    shape[axis] = max(most * shape[axis] // math.prod(shape), 1)
    written = {view.buffer: view for view in (_views(op)[0] for op in chain)}
    temporary = [
        each for each in written.values() if each.is_dense(out.order) and set(accesses_of(each.buffer)) <= set(chain)
    ]
    # A buffer from outside the block may carry its lanes from one iteration of a loop to the next.
    temporary = [each for each in temporary if block_of(each.buffer) == chain[0].block]
    with strips(sizes[axis], out.shape[axis], shape[axis]) as (start, length):
        sizes[axis] = length
        shrunk = {each.buffer: View.new(shape, each.element, out.order).buffer for each in temporary}

        def part(source: Source) -> Source:
            if not isinstance(source, View):
                return source
            if source.buffer in shrunk:
                return replace(source, buffer=shrunk[source.buffer], shape=tuple(shape))
            return source.at([start if each == axis else 0 for each in range(len(shape))], shape)

        for op in chain:
            with op.location:
                commands.like(op, list(map(part, commands.operands_of(op)[0])), sizes)
    for op in chain:
        op.erase()
