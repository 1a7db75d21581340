from dataclasses import replace
from math import prod

from mtiac.dialects import mtia
from mtiac.dialects.mtia import accesses_of
from mtiac.ir.control import strips
from mtiac.ir.edit import before
from mtiac.ir.ints import ints
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import block_around, block_of, blocks_within, dialect_of, ops_in
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.views import Source, View
from mtiac.target.costs import Costs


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

    def run(self, function: func.FuncOp) -> None:
        most = Costs(self.machine).bank_elements()
        for block in blocks_within(function):
            for chain in _chains(block):
                # Fills have no temporaries, and `accumulate-in-re` can drop one that is left whole.
                only_fills = all(map(commands.is_fill, chain))
                if prod(chain[0].shape) > most and not only_fills:
                    with before(chain[-1]):
                        _strip(chain, most)


def _views(op: mtia.SeCommand) -> list[View]:
    return [each for each in commands.sources_of(op) if isinstance(each, View)]


class _Lanes:
    """The layouts in which a run of SE commands sees each buffer."""

    def __init__(self) -> None:
        self._written: set[ir.Value] = set()
        self._layouts: dict[ir.Value, set[object]] = {}
        self._crossed = False

    def admit(self, op: mtia.SeCommand) -> bool:
        """Adds `op`, and says whether each lane still depends on that lane alone of whatever the run writes."""
        views = _views(op)
        self._written.add(views[0].buffer)
        for view in views:
            layouts = self._layouts.setdefault(view.buffer, set())
            layouts.add((view.strides, view.offset, view.element_bytes))
            self._crossed |= view.buffer in self._written and len(layouts) > 1
        return not self._crossed


def _chains(block: ir.Block) -> list[list[mtia.SeCommand]]:
    chains: list[list[mtia.SeCommand]] = [[]]
    lanes = _Lanes()
    for op in ops_in(block):
        if isinstance(op, mtia.SeCommand):
            if not (chains[-1] and _extent(chains[-1][0]) == _extent(op) and lanes.admit(op)):
                chains.append([])
                lanes = _Lanes()
                lanes.admit(op)
            chains[-1].append(op)
        elif dialect_of(op) != "arith" and not isinstance(op, mtia.Alloc | mtia.View):
            chains.append([])
    return [each for each in chains if each]


def _extent(op: mtia.SeCommand) -> tuple[object, ...]:
    out = View.of(op.out)
    return out.shape, out.strides, ints(op.sizes), op.core


def _strip(chain: list[mtia.SeCommand], most: int) -> None:
    out, sizes = View.of(chain[0].out), ints(chain[0].sizes)
    axis, shape = out.varying[0], list(out.shape)
    shape[axis] = max(most * shape[axis] // prod(shape), 1)
    written = {view.buffer: view for view in (View.of(op.out) for op in chain)}
    temporary = [
        each for each in written.values() if each.is_dense(out.order) and set(accesses_of(each.buffer)) <= set(chain)
    ]
    # A buffer from outside the block may carry its lanes from one iteration of a loop to the next.
    temporary = [each for each in temporary if block_of(each.buffer) == block_around(chain[0])]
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
            with unnamed(op.location):
                commands.like(op, list(map(part, commands.sources_of(op))), sizes)
    for op in chain:
        op.erase()
