"""Check mode between programs, the roll of programs, and spin loops, on compiled kernels."""

import numpy as np
import pytest
from tiny import Code, launch

import mtiac
import mtiac.language as tl
from mtiac.sim.errors import SimulationError
from mtiac.target.registers import Control

ONE_PE = {"tile_height": 1, "tile_width": 1}


@mtiac.jit
def accumulate(total, lock, LOCKED: tl.constexpr):
    i = tl.arange(0, 8)
    if LOCKED:
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
    tl.store(total + i, tl.load(total + i) + 1)
    if LOCKED:
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)


def test_programs_on_one_pe_race():
    with pytest.raises(SimulationError, match=r"(?s)race: .* of program (.) .*'total'.* of program (?!\1). on PE 0"):
        accumulate[(2,)](np.zeros(8, np.float32), np.zeros(1, np.int32), False, check=True, **ONE_PE)


def test_a_lock_orders_programs_on_one_pe_and_on_many():
    total = np.zeros(8, np.float32)
    accumulate[(20,)](total, np.zeros(1, np.int32), True, check=True, tile_height=1)
    assert (total == 20).all()


@mtiac.jit
def relay(data, flags, SKIPPED: tl.constexpr):
    """Program 0 writes and program 2 reads. Program 1 passes the word on, from one flag to the next."""
    pid = tl.program_id(0)
    if pid == 0:
        tl.store(data, 7)
    if pid != SKIPPED:
        tl.atomic_add(flags + pid, 1)
    tl.atomic_add(flags + pid + 1, 1)
    if pid == 2:
        tl.store(data + 1, tl.load(data))


def test_order_passes_through_a_third_program_only_if_every_link_holds():
    relay[(3,)](np.zeros(2, np.int32), np.zeros(4, np.int32), -1, check=True, **ONE_PE)
    with pytest.raises(SimulationError, match=r"(?s)race: .* of program 2 .* of program 0"):
        relay[(3,)](np.zeros(2, np.int32), np.zeros(4, np.int32), 1, check=True, **ONE_PE)


@mtiac.jit
def overwrite(data, out):
    pid = tl.program_id(0)
    value = tl.load(data)
    tl.store(out + pid, value)
    if pid == 1:
        tl.store(data, value + 1)


def test_a_write_races_with_a_read_that_was_not_the_last():
    with pytest.raises(SimulationError, match=r"(?s)race: .* of program 1 .*'data'.* of program 0"):
        overwrite[(2,)](np.zeros(1, np.int32), np.zeros(2, np.int32), check=True, **ONE_PE)


@pytest.mark.parametrize(
    ("programs", "message"),
    [
        ([0, 1, 1], "program 1 runs here and also on PE 0"),
        ([0, 2], r"4 of the grid's 6 programs never ran \(1, 3, 4, \.\.\.\)"),
        ([6], "no program 6 in a grid of 6"),
    ],
)
def test_each_program_must_run_once(programs, message):
    code = Code()
    for program in programs:
        code.control(Control.PROGRAM, program)
    with pytest.raises(SimulationError, match=message):
        launch((None, code), programs=6)


@mtiac.jit
def wait_for_all(arrived, out, patience, HOW: tl.constexpr):
    tl.atomic_add(arrived, 1)
    turns = 0
    while (tl.atomic_add(arrived, 0) < tl.num_programs(0)) & (HOW != "gives up" or turns < patience):
        turns += 1
        if HOW == "stores":
            tl.store(out + 64 + tl.arange(0, 64), 1.0)
    tl.store(out + tl.program_id(0), turns)


@pytest.mark.parametrize("how", ["counts", "stores"])
def test_a_spin_that_counts_or_stores_is_recognised(how):
    with pytest.raises(SimulationError, match=r"can never end"):
        wait_for_all[(2,)](np.zeros(1, np.int32), np.zeros(128, np.float32), 0, how, cycle_limit=1_000_000, **ONE_PE)


def test_a_spin_that_will_give_up_is_left_alone():
    out = np.zeros(2, np.float32)
    run = wait_for_all[(2,)](np.zeros(1, np.int32), out, 3000, "gives up", **ONE_PE)
    assert out.tolist() == [3000, 0] and run.report.cycles > 300_000


def test_programs_that_add_blocks_atomically_do_not_race():
    @mtiac.jit
    def add_up(total):
        tl.atomic_add(total + tl.arange(0, 32), 1.0, sem="relaxed")

    total = np.zeros(32, np.float32)
    add_up[(6,)](total, check=True, tile_height=1, tile_width=2)
    assert (total == 6).all()
