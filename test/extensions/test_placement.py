"""An author's own mapping of programs to PEs, and launches on part of the chip."""

import numpy as np
import pytest

import mtiac

WHERE = "tl.store(out + pid, tl.mtia.get_pe_id(0) * tl.mtia.get_pe_grid_size(1) + tl.mtia.get_pe_id(1))"
MAPPING = ("pe", "turn", "pes", "programs")


@pytest.mark.parametrize(
    ("formula", "wanted"),
    [
        ("return turn * pes + pes - 1 - pe", [5, 4, 3, 2, 1, 0, 5, 4]),
        ("return programs - 1 - turn * pes - pe", [1, 0, 5, 4, 3, 2, 1, 0]),
        ("if pe != 2:\n    return -1\nreturn turn", [2] * 8),
        ("p = pe\nfor _ in range(turn):\n    p += pes\nreturn p", [0, 1, 2, 3, 4, 5, 0, 1]),
        ("return turn * pes + tl.mtia.get_pe_id(1) * 2 + tl.mtia.get_pe_id(0)", [0, 3, 1, 4, 2, 5, 0, 3]),
        ("return pe * 2 + turn if turn < 2 else tl.num_programs(0)", [0, 0, 1, 1, 2, 2, 3, 3]),
    ],
)
def test_programs_run_where_the_mapping_says(launch, define, formula, wanted):
    out = np.full(8, -1, np.int32)
    launch(WHERE, 8, {"pid_mapping": define(formula, *MAPPING)}, out=out)
    assert out.tolist() == wanted


def test_each_mapping_gets_its_own_code(define):
    kernel, out = define("tl.store(out + tl.program_id(0), tl.mtia.get_pe_id(1))", "out"), np.zeros(2, np.int32)
    swapped, straight = (define(f"return turn * pes + {each}", *MAPPING) for each in ("(pe ^ 1)", "pe"))
    for mapping, wanted in [(swapped, [1, 0]), (straight, [0, 1]), (swapped, [1, 0]), ("auto", [0, 1])]:
        kernel[(2,)](out, pid_mapping=mapping, tile_height=1)
        assert out.tolist() == wanted


@pytest.mark.parametrize("formula", ["return turn * pes + pe // 2", "return turn * pes * 2 + pe", "return -1"])
def test_a_mapping_must_run_each_program_once(launch, define, formula):
    out = np.full(8, -1, np.int32)
    with pytest.raises(mtiac.SimulationError, match="program"):
        launch(WHERE, 8, {"pid_mapping": define(formula, *MAPPING), "check": False}, out=out)
    assert (out == -1).all()


@pytest.mark.parametrize(
    ("formula", "parameters", "message"),
    [
        ("return pe", ["pe"], "takes four arguments"),
        ("pass", MAPPING, "must give one integer, not None"),
        ("return pe / 2", MAPPING, "must give one integer"),
        ("return pe + tl.arange(0, 2)", MAPPING, "must give one integer"),
        ("return tl.program_id(0)", MAPPING, "only compute with scalar integers"),
        ("return tl.sum(tl.arange(0, 2))", MAPPING, "only compute with scalar integers"),
        ("tl.pe_runtime_barrier()\nreturn pe", MAPPING, "only compute with scalar integers"),
    ],
)
def test_a_bad_mapping_is_a_compile_error(launch, define, formula, parameters, message):
    mapping = define(formula, *parameters)
    with pytest.raises(mtiac.CompileError, match=message) as caught:
        launch("pass", 8, {"pid_mapping": mapping})
    assert caught.value.positions[0].file == mapping.file


def test_real_tritons_functions_reach_the_extensions():
    triton = pytest.importorskip("triton", reason="it makes the kernel and its mapping with real Triton")
    tl = pytest.importorskip("triton.language")

    @triton.jit
    def swapped(pe, turn, pes, programs):
        return turn * pes + (pe ^ 1)

    @triton.jit
    def kernel(out):
        tl.store(out + tl.program_id(0), tl.mtia.get_pe_id(1) + 1, direction="right")

    out = np.zeros(2, np.int32)
    mtiac.jit(kernel)[(2,)](out, pid_mapping=swapped, tile_height=1, tile_width=2)
    assert out.tolist() == [3, 0]


def test_a_mapping_must_be_a_jit_function(launch):
    with pytest.raises(mtiac.LaunchError, match="decorate it"):
        launch("pass", 8, {"pid_mapping": lambda pe, turn, pes, programs: pe})


def test_only_the_tile_takes_part(launch):
    out = np.zeros(8, np.int32)
    run = launch(WHERE, 8, {"base_pe": np.int64(13)}, out=out)
    assert out.tolist() == [0, 1, 2, 3, 4, 5, 0, 1]
    assert np.flatnonzero(run.report.pe_cycles).tolist() == [13, 14, 15, 21, 22, 23]


def test_the_tile_can_be_tuned(define):
    kernel = define("tl.store(out + tl.program_id(0) * 1024 + tl.arange(0, 1024), 1)", "out")
    tuned = mtiac.autotune([mtiac.Config({"tile_width": each, "tile_height": 1}) for each in (1, 4, 2)], [])(kernel)
    tuned[(16,)](np.zeros(16 * 1024, np.int32))
    assert tuned.best_config.kwargs["tile_width"] == 4


@pytest.mark.parametrize(
    "options", [{"tile_height": 9}, {"tile_width": 0}, {"base_pe": 6}, {"base_pe": 64}, {"tile_width": 1.5}]
)
def test_a_tile_must_fit_the_chip(launch, options):
    with pytest.raises(mtiac.MtiacError, match=r"tile|base_pe"):
        launch("pass", 6, options)
