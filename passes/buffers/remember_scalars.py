from mtiac.dialects import mtia, tt
from mtiac.ir.control import branch
from mtiac.ir.edit import before, replace
from mtiac.ir.flow import depends_on
from mtiac.ir.ints import Int
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import ancestors, closure, constant_of, is_a, loop_depth, ops_in, owner_of, producer, walk
from mtiac.ir.types import integer, is_bool
from mtiac.passes.analysis.aliases import groups_of
from mtiac.passes.base import Pass
from mtiac.passes.building.views import View

ENTRY_BYTES = 16  # an address, and what is there
NOWHERE = -1
# What gives one result for many operands.
_COARSE = (mtia.Load, arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp, arith.CmpIOp)


class RememberScalars(Pass):
    """Spares a core the wait for a scalar that the same load fetched last time, such as the length of a sequence.

    The kernel must never write that memory, and the address must not plainly move on with every turn or program.

    Before:
        scf.for { %length = mtia.load %at }
    After:
        scf.for {
            %length = scf.if %at == %last_at { mtia.read %last } else { mtia.write %last, (mtia.load %at); ... }
        }
    """

    def run_on_module(self, module: ir.OpView) -> None:
        cores = walk(module, func.FuncOp)
        free = max((mtia.LOCAL_BYTES.of(each) for each in cores), default=0)
        for function in cores:
            constant = _constant_groups(function)
            for load in walk(function, mtia.Load):
                is_constant = bool(load.groups) and groups_of(load) <= constant and not load.is_pinned
                is_plain = is_constant and constant_of(load.mask) == 1
                if is_plain and free + ENTRY_BYTES <= self.machine.local.bytes and _may_repeat(load):
                    _remember(function, load, free)
                    free += ENTRY_BYTES
        for function in cores:
            mtia.LOCAL_BYTES.put(function, free)


def _constant_groups(function: func.FuncOp) -> set[int | None]:
    """By the arguments, since the stores that passes have added for themselves name no group."""
    arguments = tt.arguments_of(function)
    written = {each.alias_group for each in arguments if each.written}
    return set() if None in written else {each.alias_group for each in arguments} - written


def _may_repeat(load: mtia.Load) -> bool:
    sources = closure([load.address], lambda each: [] if is_a(producer(each), *_COARSE) else depends_on(each))
    counters = [each for each in sources if producer(each) is None and isinstance(owner_of(each), scf.ForOp)]
    is_fresh = bool(counters) or any(producer(each, mtia.Read, mtia.Atomic) is not None for each in sources)
    in_lanes = any(isinstance(each, mtia.Lanes) for each in ancestors(load))
    return loop_depth(load) > 0 and not (is_fresh or in_lanes or is_bool(load.out.type))


def _remember(function: func.FuncOp, load: mtia.Load, offset: int) -> None:
    i64 = integer(64)
    with before(ops_in(function.entry_block)[0]), unnamed(load.location):
        entry = View.of(mtia.Scratch(offset=offset, out=ir.MemRefType.get([2], i64)).out)
        entry.write([0], Int(NOWHERE).value)

    def fetch() -> list[ir.Value]:
        entry.write([0], load.address)
        entry.write([1], value := load.like().out)
        return [value]

    def recall() -> list[ir.Value]:
        return [mtia.Read(buffer=entry.buffer, offset=entry.offset_of([1]), out=load.out.type).out]

    with before(load):
        found = branch(Int(entry.read([0])).equals(Int(load.address)), recall, fetch, [load.out.type])
    replace(load, found)
