import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mtiac.language as tl
from mtiac import CompileError
from mtiac.frontend.arguments import RuntimeValue
from mtiac.runtime.arguments.signature import format_entry, parse_constant, parse_signature, without_overlaps


def test_types_hints_and_constants():
    assert parse_signature(" * fp16 : 16, i64:1 , (u8, None), 64,") == [
        RuntimeValue(tl.pointer_type(tl.float16), divisibility=16),
        RuntimeValue(tl.int64, equals=1),
        (RuntimeValue(tl.uint8), None),
        64,
    ]


def test_it_writes_what_it_reads():
    text = "*kbf16:16,i32:1,(fp32,(i1,None)),tensordesc<fp16[64, 32]>"
    assert ",".join(map(format_entry, parse_signature(text))) == text


@pytest.mark.parametrize(
    ("text", "value"),
    [("-3", -3), ("1e-5", 1e-5), ("true", True), ("(2, 4)", (2, 4)), ("relu", "relu"), ("'fp16'", "fp16")],
)
def test_constants(text, value):
    assert parse_constant(text) == value


def test_a_constant_may_be_a_type():
    assert [parse_constant(text) for text in ("tl.float16", "float16", "fp16")] == [tl.float16] * 3


def test_each_pointer_gets_its_own_alias_group():
    first, (number, second), descriptor = without_overlaps(parse_signature("*i8,(i32,*i8),tensordesc<i8[16]>"))
    assert [each.alias_group for each in (first, number, second, descriptor.base)] == [0, None, 1, 2]


@pytest.mark.parametrize(
    "text", ["*fp33", "i32,,i32", "(i32", "i32)", "fp32:16", "i32:0", "i32:", "(" * 999 + ")" * 999]
)
def test_mistakes(text):
    with pytest.raises(CompileError):
        parse_signature(text)


PIECES = [
    "*",
    "k",
    "fp32",
    "i32",
    ":",
    "16",
    "1",
    ",",
    " ",
    "(",
    ")",
    "[",
    "]",
    "<",
    ">",
    "tensordesc<i8[",
    "'",
    "-",
    "\0",
]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12))
def test_any_text_is_read_or_refused_in_words(pieces):
    with contextlib.suppress(CompileError):
        assert isinstance(parse_signature("".join(pieces)), list)
