"""Dumps call values after the kernel's variables."""

import re

import numpy as np
import pytest

import mtiac

HELPER = """
@mtiac.jit
def doubled(value):
    twice = value + value
    result = twice - 1
    return result
"""
BODY = """
    offsets = tl.arange(0, 64)
    live = offsets < n
    alias, total = offsets, tl.load(x + offsets, mask=live)
    for step in range(n):
        total = doubled(total) + step
    if n > 4:
        sign = n * 3
    else:
        sign = n * 5
    with tl.mtia.on_core(1):
        core0 = total * sign
        tl.store(out + alias, tl.exp(core0), mask=live)
    shifted = doubled(n)
    tl.store(out, shifted)
"""


@pytest.fixture(scope="module")
def asm(define):
    x = np.zeros(64, np.float32)
    return define(BODY, "x", "out", "n", helpers=HELPER).warmup(x, x.copy(), 7, grid=(1,)).asm


def names_in(text):
    return {re.sub(r"_\d+$", "", each) for each in re.findall(r"%([a-z]\w*)", text)}


def test_parameters_and_variables_name_their_values(asm):
    assert {"x", "out", "n", "offsets", "live", "total", "step", "sign", "twice", "core0_"} <= names_in(asm["tt"])
    assert re.search(r"%offsets = .*make_range", asm["tt"]) and re.search(r"%sign\w* = scf.if", asm["tt"])
    assert {"x", "out", "n", "total", "step"} <= names_in(asm["mtia"])


def test_the_kernels_name_wins_over_a_callees_and_the_first_over_an_alias(asm):
    assert re.search(r"%shifted = arith.subi", asm["tt"])
    assert not {"alias", "value", "core1"} & names_in(asm["tt"])


def test_an_operation_can_be_called_by_name(define):
    x = np.full(4, 2**31, np.uint32)
    define('i = tl.arange(0, 4); tl.store(x + i, tl.mtia.elementwise("tt.mulhiui", tl.load(x + i), 6))', "x")[(1,)](x)
    assert x.tolist() == [3] * 4


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ('"tt.mulhi", v, v', "there is no elementwise operation 'tt.mulhi'"),
        ('"tt.mulhiui", v', r"needs the operands \(left, right\)"),
        ('"tt.mulhiui", v, 0.5', "needs integers"),
        ('"tt.mulhiui"', "and then its operands"),
    ],
)
def test_and_is_verified_there(define, call, complaint):
    with pytest.raises(mtiac.CompileError, match=complaint):
        define(f"v = tl.load(x); tl.store(x, tl.mtia.elementwise({call}))", "x")[(1,)](np.zeros(1, np.int32))
