"""Triton's environment variables take Triton's spellings, wherever they are read."""

import numpy as np
import pytest

import mtiac
from mtiac.standin.knobs import GROUPS

each_spelling = pytest.mark.parametrize(("text", "is_on"), [("1", True), ("Yes", True), ("false", False), ("", False)])


@each_spelling
def test_debug_decides_whether_assertions_are_checked(define, monkeypatch, text, is_on):
    monkeypatch.setenv("TRITON_DEBUG", text)
    assert ("tt.assert" in define("assert n > 0", "n").warmup(2, grid=(1,)).asm["tt"]) is is_on
    assert GROUPS["runtime"].debug is is_on


@each_spelling
def test_plain_globals_are_allowed_on_request(define, monkeypatch, text, is_on):
    monkeypatch.setenv("TRITON_ALLOW_NON_CONSTEXPR_GLOBALS", text)
    kernel, x = define("tl.store(x, SEVEN)", "x", helpers="SEVEN = 7"), np.zeros(1, np.int32)
    if is_on:
        kernel[(1,)](x)
        assert x[0] == 7
    else:
        with pytest.raises(mtiac.CompileError, match="not a constexpr"):
            kernel[(1,)](x)


@each_spelling
def test_the_autotuner_prints_its_choice_on_request(define, monkeypatch, capsys, text, is_on):
    monkeypatch.setenv("TRITON_PRINT_AUTOTUNING", text)
    configs = [mtiac.Config({"N": n}) for n in (1, 2)]
    mtiac.autotune(configs, [])(define("pass", "N: tl.constexpr"))[(1,)]()
    assert ("the best of 2" in capsys.readouterr().out) is is_on
