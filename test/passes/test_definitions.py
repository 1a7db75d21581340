"""An operation's class is all that there is to know of it."""

import pytest

from mtiac.dialects import mtia, tt
from mtiac.ir.definition import Op, Trait
from mtiac.ir.edit import before
from mtiac.ir.query import is_a, owner_of, walk

COMMANDS = """
!m = memref<4x8xf32>
func.func @f(%x: !m, %y: !m, %at: i64, %rows: i64, %columns: i64, %pitch: i64, %step: i64, %half: f32) {
  "mtia.dma_in"(%x, %at, %rows, %columns, %pitch, %step) {groups = array<i64: 2>} : (!m, i64, i64, i64, i64, i64) -> ()
  "mtia.ternary"(%y, %x, %half, %y, %rows, %columns) {function = "fma", core = 0} : (!m, !m, f32, !m, i64, i64) -> ()
  %all = "tt.splat"(%half) : (f32) -> tensor<4xf32>
  return
}"""


@pytest.fixture
def v(parse):
    values = parse(COMMANDS)
    values.dma, values.fma = walk(values.function, mtia.Command)
    return values


def test_operand_groups_and_attributes_have_names(v):
    assert (v.dma.out, v.dma.address, v.dma.sizes, v.dma.strides) == (v.x, v.at, [v.rows, v.columns], [v.pitch, v.step])
    assert (v.dma.groups, v.dma.direction, v.dma.core) == ((2,), None, mtia.Core.VECTOR)
    assert v.fma.function is mtia.SeFunction.FMA and v.fma.core is mtia.Core.SCALAR


def test_a_class_is_a_pattern(v):
    match owner_of(v.all):
        case tt.Broadcast():
            matched = None
        case tt.Splat(source=matched):
            pass
    assert matched == v.half


def test_effects_follow_from_the_definition(v):
    assert (v.dma.written, v.dma.read, v.fma.written, v.fma.read) == (v.x, [], v.y, [v.x, v.y])
    assert [is_a(each, Trait.LOADS) for each in (v.dma, v.fma)] == [True, False]


def test_fields_can_be_set_and_an_operation_keeps_its_hash(v):
    known = {v.fma}
    v.fma.a, v.fma.core = v.y, mtia.Core.VECTOR
    assert v.fma.a == v.y and "core" not in v.fma.attributes
    assert walk(v.function, mtia.Ternary)[0] in known and v.fma.operation in known
    with pytest.raises(KeyError):
        v.fma.function = "no such function"


def test_a_like_operation_differs_only_where_it_is_told_to(v):
    with before(v.dma):
        twin = v.dma.like(out=v.y, sizes=[1, v.columns], direction=tt.Direction.DOWN)
        with pytest.raises(TypeError, match="gruops"):
            v.dma.like(gruops=(1,))
    assert (twin.out, twin.strides, twin.groups, twin.is_pinned) == (v.y, v.dma.strides, (2,), True)
    assert v.function.verify()


def test_every_operation_says_what_it_means():
    assert len(Op.defined) > 70
    assert [each.OPERATION_NAME for each in Op.defined if not each.__doc__] == []
