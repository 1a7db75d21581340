"""Boxes behave as the sets of lanes that they stand for, and masks are read as boxes."""

import itertools

import pytest

from mtiac.ir.ints import Int
from mtiac.passes.analysis.boxes import cover, intersect, is_within, project, split_mask
from mtiac.passes.building.tensors import extents

SHAPE = (4, 8)


@pytest.fixture
def boxes(parse):
    """All the boxes that four bounds make."""
    counts = parse("""func.func @f() {
        %none = arith.constant 0 : i64
        %two = arith.constant 2 : i64
        %three = arith.constant 3 : i64
        return
    }""")
    bounds = [(0, counts.two), (0, counts.three), (1, counts.three), (1, counts.none)]
    return [box for size in range(5) for box in itertools.combinations(bounds, size)]


def lanes(box):
    everywhere = itertools.product(*map(range, SHAPE))
    return {index for index in everywhere if all(index[axis] < Int.of(count).known for axis, count in box)}


def test_boxes_combine_as_their_lanes_do(boxes):
    for first, second in itertools.product(boxes, repeat=2):
        assert lanes(intersect(first, second)) == lanes(first) & lanes(second)
        assert lanes(cover(first, second)) >= lanes(first) | lanes(second)
        assert lanes(first) <= lanes(second) or not is_within(first, second)
        assert is_within(intersect(first, second), first)
        assert is_within(first, cover(first, second))
    assert all(cover(box, box) == box for box in boxes)


def test_extents_span_exactly_the_lanes(boxes):
    for box in boxes:
        assert set(itertools.product(*(range(each.known) for each in extents(box, SHAPE)))) == lanes(box)


def test_a_projection_renumbers_bounds_and_drops_those_of_broadcast_dimensions():
    box = ((0, "m"), (1, "n"))
    assert set(project(box, (1, 0))) == {(1, "m"), (0, "n")}
    assert project(box, (None, 1)) == ((1, "n"),)
    assert project(box, ()) == ()


def test_a_mask_splits_into_a_box_and_the_rest(parse):
    masks = parse("""!mask = tensor<4x8xi1>
    func.func @f(%m: i64, %n: i64, %other: !mask) {
        %all = arith.constant dense<true> : !mask
        %first_m = "mtia.prefix"(%m) {axis = 0} : (i64) -> tensor<4xi1>
        %column = "tt.expand_dims"(%first_m) {axis = 1} : (tensor<4xi1>) -> tensor<4x1xi1>
        %rows = "tt.broadcast"(%column) : (tensor<4x1xi1>) -> !mask
        %turned = "mtia.prefix"(%n) {axis = 0} : (i64) -> tensor<8x4xi1>
        %columns = "tt.trans"(%turned) {order = array<i64: 1, 0>} : (tensor<8x4xi1>) -> !mask
        %corner = arith.andi %rows, %columns : !mask
        %part = arith.andi %other, %rows : !mask
        %either = arith.ori %rows, %columns : !mask
        %flat = "tt.reshape"(%rows) : (!mask) -> tensor<32xi1>
        return
    }""")
    assert split_mask(masks.all) == ((), [])
    assert split_mask(masks.corner) == (((0, masks.m), (1, masks.n)), [])
    assert split_mask(masks.part) == (((0, masks.m),), [(masks.other, (0, 1))])
    assert split_mask(masks.either) == ((), [(masks.either, (0, 1))])
    assert split_mask(masks.flat) == ((), [(masks.flat, (0,))])
