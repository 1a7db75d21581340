from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from itertools import pairwise, product
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import when
from mtiac.ir.edit import after, before, inline, recreate, redirect, replace
from mtiac.ir.flow import deciding
from mtiac.ir.ints import Int, choose
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import blocks_within, constant_of, is_a, is_pinned, ops_in, owner_of, predicate_of, producer, walk
from mtiac.ir.types import bits_of, element_of, integer, is_tensor, shape_of, tensor
from mtiac.passes.analysis.aliases import ORDERED, conflict
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.indices import accesses_indexed_by
from mtiac.passes.analysis.layout import Axes, is_uniform, look_through, own_axes
from mtiac.passes.analysis.polynomials import Polynomial, Polynomials, Shift
from mtiac.passes.analysis.ranges import signed_range
from mtiac.passes.analysis.strides import is_integer_formula
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.ramps import Ramp, Ramps, first_lane
from mtiac.passes.building.tensors import iota, placed, scalar_of, splat

LARGEST_SHARE = 0.7  # of the lanes that the loads would take one by one
MOST_TAPS, MOST_UNROLLED = 8, 2000  # the turns of a loop that is unrolled, and the operations that this makes
_OVERFLOW = "the start of a block overflows; make it 64 bits wide with .to(tl.int64) before multiplying"

Condition = tuple[ir.Value, Axes]


class MergeWindows(Pass):
    """Loads once the blocks that are one another moved by a few lanes, as the taps of a convolution are.

    Their masks must move with them, but for bounds that they all share. No lane is loaded that none of them would load.
    A short loop over taps is unrolled first.

    Before:
        %a = mtia.load %base + (%t - 1) * 4, %t - 1 >= 0
        %b = mtia.load %base + %t * 4, %t >= 0
    After:
        %all = mtia.load ... : tensor<65xf32>
        %a, %b = tt.extract_slice %all[0], tt.extract_slice %all[1] : tensor<64xf32>
    """

    def run(self, function: func.FuncOp) -> None:
        for loop in reversed(walk(function, scf.ForOp)):
            if turns := _turns_over_taps(loop):
                carried = list(loop.initArgs)
                with before(loop):
                    for turn in turns:
                        carried = inline(loop.body, [build.constant(turn, loop.step.type), *carried])
                replace(loop, carried)
        for loads in [each for block in blocks_within(function) for each in _alike(block) if len(each) > 1]:
            for opens_ramps in (False, True):
                forms, families = Polynomials(opens_ramps), defaultdict[Polynomial, list[_Tap]](list)
                taps = [_Tap.of(load, forms) for load in loads]
                for tap in taps:
                    families[tap.at_origin(tap.address)].append(tap)
                merged = {id(tap) for family in families.values() if _merge(family) for tap in family}
                loads = [tap.load for tap in taps if id(tap) not in merged]
                for tap in (tap for tap in taps if id(tap) in merged):
                    tap.load.erase()


def _turns_over_taps(loop: scf.ForOp) -> range | None:
    """The turns of a short loop, if it moves one of its loads by a lane every turn or two."""
    start, stop, step = map(constant_of, deciding(loop))
    if start is None or stop is None or step is None or step <= 0 or not 1 < -((start - stop) // step) <= MOST_TAPS:
        return None
    turns, ordered = range(start, stop, step), walk(loop, *ORDERED)
    if len(turns) * len(walk(loop)) > MOST_UNROLLED or stop + step > signed_range(bits_of(loop.step.type)).high:
        return None
    loads = [x for x in ops_in(loop.body) if isinstance(x, mtia.Load) and is_tensor(x.out) and not is_pinned(x)]
    for load, opens_ramps in product((each for each in loads if not conflict(each, ordered)), (False, True)):
        forms, seen = Polynomials(opens_ramps), dict[Polynomial, Shift]()
        for turn in turns[:3]:
            forms.suppose(loop.induction_variable, turn)
            tap = _Tap.of(load, forms)
            earlier = seen.setdefault(tap.at_origin(tap.address), tap.origin)
            moves = [
                (abs(a - b), size) for a, b, size in zip(earlier, tap.origin, shape_of(load.out.type), strict=True)
            ]
            if any(0 < lanes * MOST_TAPS <= size for lanes, size in moves):
                return turns
    return None


def _alike(block: ir.Block) -> Iterator[list[mtia.Load]]:
    """Loads of one kind from one array, which nothing between them writes."""
    recent: dict[object, list[mtia.Load]] = defaultdict(list)
    for op in ops_in(block):
        if isinstance(op, mtia.Load) and not is_pinned(op):
            if is_tensor(op.out) and is_uniform(op.other):
                recent[op.out.type, op.groups, look_through(op.other)[0]].append(op)
        elif ordered := [op] if is_a(op, *ORDERED) else walk(op, *ORDERED) if len(op.regions) else []:
            yield from [recent.pop(key) for key in list(recent) if conflict(recent[key][0], ordered)]
    yield from recent.values()


@dataclass(frozen=True)
class _Tap:
    load: mtia.Load
    forms: Polynomials
    origin: Shift

    @staticmethod
    def of(load: mtia.Load, forms: Polynomials) -> "_Tap":
        axes = own_axes(load.address)
        return _Tap(load, forms, forms.origin(forms.of(load.address, axes, (0,) * len(axes)), len(axes)))

    @property
    def address(self) -> Condition:
        return self.load.address, own_axes(self.load.address)

    @property
    def conditions(self) -> list[Condition]:
        return split_mask(self.load.mask)[1]

    def in_place(self, term: Condition) -> Polynomial:
        return self.forms.of(*term, (0,) * len(self.origin))

    def at_origin(self, term: Condition) -> Polynomial:
        return self.forms.of(*term, tuple(-lanes for lanes in self.origin))


def _merge(taps: list[_Tap]) -> bool:
    first, forms, shape = taps[0], taps[0].forms, shape_of(taps[0].load.out.type)
    places = [sorted({tap.origin[axis] for tap in taps}) for axis in range(len(shape))]
    gaps = [max((b - a for a, b in pairwise(each)), default=0) for each in places]
    wide = [size + each[-1] - each[0] for size, each in zip(shape, places, strict=True)]
    if prod(wide) > LARGEST_SHARE * len(taps) * prod(shape) or any(x > y for x, y in zip(gaps, shape, strict=True)):
        return False
    if not any(gaps) or prod(map(len, places)) != len({tap.origin for tap in taps}):
        return False
    if any(split_mask(tap.load.mask)[0] or accesses_indexed_by(tap.load.out) for tap in taps):
        return False
    moving = set.intersection(*({tap.at_origin(each) for each in tap.conditions} for tap in taps))
    staying = {tap.in_place(x) for tap in taps for x in tap.conditions if tap.at_origin(x) not in moving}
    if not all(staying <= set(map(tap.in_place, tap.conditions)) for tap in taps):
        return False
    fixed = [x for x in first.conditions if first.in_place(x) in staying]
    load, back = first.load, tuple(each[0] - lanes for each, lanes in zip(places, first.origin, strict=True))
    kept = [x for x in first.conditions if first.at_origin(x) in moving]
    with before(load):
        bounds = [_lengthened(each, shape, wide, gaps) for each in fixed]
        address, *tests = _widened([first.address, *kept], forms, shape, wide, back)
        if address is None or any(each is None for each in (*bounds, *tests)):
            return False
        mask = reduce(arith.andi, [*bounds, *tests] or [build.constant(True, tensor(wide, integer(1)))])
        operands = [address, mask, splat(scalar_of(load.other), wide)]
        whole = recreate(load, operands, [tensor(wide, element_of(load.out.type))]).result
    _guard(forms, [first.at_origin(each) for each in (first.address, *kept, *fixed)])
    for tap in taps:
        with before(tap.load):
            offsets = [Int(lanes - each[0]).value for lanes, each in zip(tap.origin, places, strict=True)]
            part = tt.ExtractSlice(source=whole, offsets=offsets, out=tap.load.out.type).out
            for each in fixed:
                part = arith.select(placed(*each, shape), part, tap.load.other)
        redirect(tap.load.out, part)
    return True


def _guard(forms: Polynomials, compared: list[Polynomial]) -> None:
    """A little under a block's start wraps only if that is the least number, which only an overflow makes it."""
    for factor in sorted(forms.factors(compared) & forms.lowered.keys()):
        lowered, little = forms.lowered.pop(factor)
        with after(owner_of(lowered)), when(Int.of(lowered) > signed_range(bits_of(lowered.type)).high - little):
            commands.trap(_OVERFLOW)


def _lengthened(condition: Condition, shape: Shift, wide: list[int], gaps: list[int]) -> ir.Value | None:
    """For a bound that stays while the taps move, the lanes that it lets any of them load."""
    test, ramps = producer(condition[0], arith.CmpIOp), Ramps()
    if test is None or predicate_of(test) != "slt" or not is_uniform(test.rhs):
        return None
    ramp: Ramp | None = ramps[test.lhs, condition[1]]
    if ramp is None or (axis := ramp.axis) is None or ramp.slope != 1 or gaps[axis] != 1:
        return None
    if not ramps.ranges.can_rise(lane := first_lane(test.lhs), shape[axis] - 1):
        return None
    start, limit = Int.of(lane), Int.of(scalar_of(test.rhs))
    count = choose(start < limit, (limit - start).unsigned_min(shape[axis]) + (wide[axis] - shape[axis]), 0)
    return mtia.Prefix(count=count, axis=axis, out=tensor(wide, integer(1))).out


def _widened(
    roots: list[Condition], forms: Polynomials, shape: Shift, wide: list[int], back: Shift
) -> list[ir.Value | None]:
    """Their formulas over more lanes, from `back` on. None for one that is no formula."""

    def place(axis: int, start: int, slope: int, type_: ir.Type) -> ir.Value:
        lanes = iota(axis, wide)
        lanes = lanes if lanes.type == type_ else (arith.extsi if bits_of(type_) > 32 else arith.trunci)(type_, lanes)
        lanes = arith.muli(lanes, build.constant(slope, type_))
        return arith.addi(lanes, build.constant(start + slope * back[axis], type_))

    @cache
    def widen(root: ir.Value, outer: Axes) -> ir.Value | None:
        value, axes = look_through(root, outer)
        along = [axis for axis in axes if axis is not None]
        if is_uniform(value):
            return splat(scalar_of(value), wide)
        if all(wide[axis] == shape[axis] for axis in along):
            return placed(value, axes, wide)
        op, type_ = producer(value), tensor(wide, element_of(value.type))
        if isinstance(op, tt.MakeRange):
            return place(along[0], op.start, 1, type_)
        if value in forms.ramps:
            return arith.addi(splat(first_lane(value), wide), place(along[0], 0, forms.ramps[value], type_))
        if op is None or not is_integer_formula(op) or isinstance(op, mtia.Prefix):
            return None
        operands = [each for operand in op.operands if (each := widen(operand, axes)) is not None]
        return recreate(op, operands, [type_]).result if len(operands) == len(op.operands) else None

    return [widen(*each) for each in roots]
