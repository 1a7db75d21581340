"""Makes a plan cheaper to walk where it reads a window: a flat index that divisions cut into rows, under padding masks.

A comparison that only the mask uses need not cut, since it leaves one run of a piece's lanes alive: it becomes an
*edge*, which trims the piece. A division of an index that counts up by one gets a loop of its own, which divides once
and then counts, as an odometer does.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby

from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import closure, constant_of, predicate_of, producer
from mtiac.ir.types import bits_of
from mtiac.passes.analysis.plans import Cut, Edge, Level, Plan, Wheel, cut_key, identity
from mtiac.passes.analysis.ranges import signed_range
from mtiac.passes.analysis.strides import Kind, Term

STEEPEST_EDGE = 2**16
_QUOTIENTS, _REMAINDERS = (arith.DivSIOp, arith.DivUIOp), (arith.RemSIOp, arith.RemUIOp)


def with_windows(plan: Plan) -> Plan:
    if not any(level.cuts for level in plan.levels):
        return plan
    edges = _edges(plan)
    trimming = {edge.test for edge in edges}
    # One cut stands for all the terms with its key.
    gone = set(map(cut_key, trimming)) - {cut_key(each) for each in plan.terms if each.cuts and each not in trimming}
    levels = []
    for level in plan.levels:
        kept = replace(level, cuts=[cut for cut in level.cuts if cut_key(cut.term) not in gone])
        levels += [kept] if level.is_single or level.split_axis is not None else _nested(kept, plan)
    return replace(plan, levels=levels, edges=edges, conditions=[x for x in plan.conditions if x not in trimming])


def _edges(plan: Plan) -> list[Edge]:
    operands = {each for term in plan.terms for each in term.inputs}
    by_index: dict[object, list[Edge]] = defaultdict(list)
    for test in plan.conditions:
        if test not in operands and (edge := _edge(test)) is not None:
            by_index[identity(edge.index)].append(edge)
    return [edge for edges in by_index.values() if _leave_one_run(edges, plan) for edge in edges]


def _edge(test: Term) -> Edge | None:
    if test.kind is not Kind.COMPARISON or (predicate := predicate_of(test.op))[0] != "s":
        return None
    is_mirrored = not test.inputs[0].slopes
    index, limit = test.inputs[:: -1 if is_mirrored else 1]
    if limit.slopes or len(index.slopes) != 1:
        return None
    ((dimension, slope),) = index.slopes.items()
    if slope is None or not 0 < slope <= STEEPEST_EDGE:
        return None
    is_upper, is_strict = (predicate[1] == "l") != is_mirrored, predicate[2] == "t"
    return Edge(test, index, limit, dimension, slope, is_upper, includes_limit=is_upper != is_strict)


def _leave_one_run(edges: list[Edge], plan: Plan) -> bool:
    """Of the edges on one index. If it may wrap, the lanes that do must fall under a lower limit."""
    index, rise = edges[0].index, edges[0].slope * plan.shape[edges[0].dimension]
    floors = [constant_of(each.limit.value) for each in edges if not each.is_upper]
    wrapped = signed_range(bits_of(index.value.type)).low + rise
    return index.steady or any(floor is not None and floor > wrapped for floor in floors)


def _nested(level: Level, plan: Plan) -> list[Level]:
    """A loop for each division that can be counted, with the likely longer periods outside."""

    def is_counted(cut: Cut) -> bool:
        term = cut.term
        is_cheap = term.period is not None and term.period & (term.period - 1) == 0
        return _divides(term) and not is_cheap and term.inputs[0].slopes == {level.dimension: 1}

    def place(cut: Cut) -> tuple[int, bool, int, int]:
        awaited = sum(bool(each.cuts) for each in closure([cut.term], lambda term: term.inputs))
        return awaited, is_counted(cut), -_factors(cut.term.inputs[-1].value), -(cut.term.period or 0)

    def part(cuts: list[Cut]) -> Level:
        keys = {cut_key(cut.term) for cut in cuts}
        return Level(level.dimension, cuts, divisions=[each for each in level.divisions if cut_key(each) in keys])

    if not any(map(is_counted, level.cuts)):
        return [level] if level.cuts else []
    levels = []
    for counted, cuts in groupby(sorted(level.cuts, key=place), is_counted):
        for each in [part([cut]) for cut in cuts] if counted else [part(list(cuts))]:
            levels.append(replace(each, wheels=_wheels(each.divisions, plan)) if counted else each)
    return levels


def _divides(term: Term) -> bool:
    return bool(term.inputs) and term.kind is not Kind.OPAQUE and isinstance(term.op, _QUOTIENTS + _REMAINDERS)


def _factors(value: ir.Value) -> int:
    def operands(each: ir.Value) -> list[ir.Value]:
        return [] if (op := producer(each, arith.MulIOp, arith.ExtSIOp)) is None else list(op.operands)

    return len(closure([value], operands))


def _wheels(divisions: list[Term], plan: Plan) -> list[Wheel]:
    """That of these divisions, then that of one which divides their quotient again, and so on."""
    wheels = []
    while divisions:
        quotients = [each for each in divisions if isinstance(each.op, _QUOTIENTS)]
        wheels.append(Wheel(quotients, [each for each in divisions if each not in quotients]))
        counted = set(map(identity, quotients))
        further = [each for each in plan.terms if _divides(each) and identity(each.inputs[0]) in counted]
        further = [x for x in further if not x.inputs[1].depends and constant_of(x.inputs[1].value) is None]
        divisions = [x for x in further if list(map(identity, x.inputs)) == list(map(identity, further[0].inputs))]
    return wheels
