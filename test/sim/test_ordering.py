"""Circular buffers, the two cores, and what goes wrong when a wait is left out."""

import numpy as np
import pytest
from tiny import A2, T0, T1, ZERO, Code, X, Y, Z, back, front, launch, number, scratch

from mtiac.target.commands import Unit
from mtiac.target.registers import LOCAL_BASE, Control

START = 500


def floats(*values):
    return np.array(values, np.float32)


def pipeline(depth, two_cores):
    """y = x + 1 in 8 blocks of 4096 bytes, through an input and an output CB."""
    first = Code()
    second = Code() if two_cores else first
    for code in {first, second}:
        code.define(0, 0, depth * 4096)
        code.define(1, 65_536, depth * 4096)
    first.prepare(1, [1024], [4], out=back(0), address=X, address_step=4096)
    second.prepare(2, [1024], out=back(1), a=front(0), b=number(1))
    second.prepare(3, [1024], [4], a=front(1), address=Y, address_step=4096)
    for block in range(8):
        first.issue("dma.in", 1, step=True, at=None if block else START)
        first.push(0, 4096)
        second.issue("se.add", 2)
        second.pop(0, 4096)
        second.push(1, 4096)
        second.issue("dma.out", 3, step=True)
        second.pop(1, 4096)
    return (first, second) if two_cores else first


@pytest.mark.parametrize("two_cores", [False, True])
@pytest.mark.parametrize(
    ("depth", "cycles"),
    [
        # A block takes 164 + 16 cycles in, 32 + 16 in the SE and 164 out. With room for all, the link sets the pace.
        (8, 7 * 64 + 180 + 48 + 164),
        # With one slot, the SE cannot start a block until the one before has left.
        (1, 180 + 8 * (48 + 164)),
    ],
)
def test_a_pipeline_is_as_fast_as_its_cbs_are_deep(depth, cycles, two_cores):
    x, y = np.arange(8192, dtype=np.float32), np.zeros(8192, np.float32)
    assert launch(pipeline(depth, two_cores), x, y).cycles == START + cycles
    assert np.array_equal(y, x + 1)


def test_data_can_be_read_ahead_updated_in_place_and_read_again():
    code, x, y = Code(), np.arange(24, dtype=np.float32), np.zeros(8, np.float32)
    code.define(0, 64, 64)
    for block in range(3):
        code.load(back(0), X + 32 * block, 32)
        code.push(0, 32)
        if block == 0:
            code.pop(0, 32)
    code.command("se.mul", 8, out=front(0), a=front(0), b=front(0, 32))  # the second slot is back at the CB's start
    code.store(Y, front(0), 32)
    launch(code, x, y)
    assert np.array_equal(y, x[8:16] * x[16:])


def test_a_command_may_be_issued_before_the_push_that_feeds_it():
    code, x, y = Code(), floats(3), floats(0)
    code.define(0, 0, 32)
    code.store(Y, front(0), 4)
    code.copy_word(X, LOCAL_BASE)
    code.push(0, 32)
    launch(code, x, y)
    assert y[0] == 3


def test_pushes_take_effect_in_order():
    code = Code()
    code.define(0, 0, 8192)
    code.prepare(1, [8], out=back(0), a=number(1))
    code.prepare(2, [8], out=scratch(10_000), a=front(0, 4096))
    code.load(back(0), X, 4096, at=START)
    code.push(0, 4096)
    code.issue("se.fill", 1)  # done long before the DMA
    code.push(0, 32)
    code.issue("mlu.copy", 2)
    assert launch(code, np.zeros(1024, np.float32)).cycles == START + 164 + 16 + 4


def test_a_push_waits_for_room_and_a_pop_for_data_without_blocking_the_core():
    producer, consumer = Code(), Code()
    for code in (producer, consumer):
        code.define(0, 0, 32)
    for _ in range(3):
        producer.push(0, 32)
    producer.wait_cb(Control.CB_BACK, 0, 32)
    consumer.pop(0, 32, at=1000)
    consumer.pop(0, 32)
    consumer.pop(0, 32, at=3000)
    producer.until(len(producer.words) + 51)
    assert launch((producer, consumer)).cycles == 3000 + 50 + 2


def test_a_unit_takes_the_older_of_the_heads_that_are_ready():
    def last_writer(first_at, second_at, first_lacks_data=False):
        first, second, y = Code(), Code(), floats(0)
        first.define(0, 1024, 32)
        first.command("se.fill", 32_000, out=scratch(4096), a=number(0), at=START)  # holds the SE for 1000 cycles
        first.command("se.fill", 1, out=(back if not first_lacks_data else front)(0), a=number(1), at=first_at)
        second.command("se.fill", 1, out=scratch(1024), a=number(2), at=second_at)
        second.push(0, 32, at=2000)
        second.store(Y, scratch(1024), 4, at=3000)
        launch((first, second), y, y)
        return y[0]

    assert last_writer(600, 700) == 2
    assert last_writer(700, 600) == 1
    assert last_writer(600, 700, first_lacks_data=True) == 1


def test_cb_reads_give_the_pointers_address_in_program_order():
    code, y = Code(), np.zeros(2, np.int64)
    code.define(3, 1024, 96)
    code.push(3, 64)
    code.pop(3, 32)
    code.li(T1, X)
    for index, control in enumerate((Control.CB_FRONT, Control.CB_BACK)):
        code.wait_cb(control, 3, 32)
        code.op("sd", rs1=T1, rs2=A2, offset=8 * index)
    launch(code, y)
    assert list(y - LOCAL_BASE) == [1024 + 32, 1024 + 64]


def test_a_cb_can_be_defined_anew_while_commands_on_the_old_one_are_queued():
    code, x, y = Code(), floats(1, 2), floats(0, 0)
    for index in range(2):
        code.define(0, 1024 * index, 64)
        code.load(back(0), X + 4 * index, 4)
        code.push(0, 32)
        code.define(0, 1024 * index, 64)  # a repeat, which changes nothing
        code.store(Y + 4 * index, front(0), 4)
    launch(code, x, y)
    assert list(y) == [1, 2]


def test_registers_are_snapshotted_and_then_stepped():
    code, x, y = Code(), floats(1, 2, 3), floats(0, 0, 0)
    code.prepare(1, [1], [4], out=scratch(8), out_step=-4, address=X, address_step=4)
    for _ in range(3):
        code.issue("dma.in", 1, step=True)
    code.store(Y, scratch(0), 12)
    launch(code, x, y)
    assert list(y) == [3, 2, 1]


# Each of these copies x[0] to y[0], if it waits.


def core_reads_scratch(wait):
    code = Code()
    code.load(scratch(0), X, 4)
    if wait:
        code.wait_scratch(Control.SCRATCH_READ, 0, 4)
    code.copy_word(LOCAL_BASE, Y)
    return code


def core_overwrites_scratch(wait):
    code = Code()
    code.copy_word(X, LOCAL_BASE)
    code.store(Y, scratch(0), 4)
    code.wait_scratch(Control.SCRATCH_WRITE if wait else Control.SCRATCH_READ, 0, 4)
    code.li(T0, LOCAL_BASE)
    code.op("sw", rs1=T0, rs2=ZERO)
    return code


def core_reads_a_cb(wait):
    producer, consumer = Code(), Code()
    producer.define(0, 0, 32)
    producer.load(back(0), X, 4)
    producer.push(0, 32)
    consumer.define(0, 0, 32)
    consumer.wait_cb(Control.CB_FRONT, 0, 4 if wait else 0)
    consumer.copy_word(None, Y)
    return producer, consumer


def core_reads_its_own_update_of_a_cb(wait):
    code = Code()
    code.define(0, 0, 32)
    code.push(0, 32)
    code.load(front(0), X, 4)
    code.wait_cb(Control.CB_FRONT, 0, 4 if wait else 0)
    code.copy_word(None, Y)
    return code


def cores_share_scratch(wait):
    producer, consumer = Code(), Code()
    for code in (producer, consumer):
        code.define(0, 0, 32)
    producer.load(back(0), X, 4)
    producer.push(0, 32)
    consumer.command("mlu.copy", 1, out=scratch(64), a=front(0) if wait else scratch(0))
    consumer.store(Y, scratch(64), 4)
    return producer, consumer


def dma_in_follows_dma_out(wait):
    code = Code()
    code.load(scratch(0), X, 4)
    code.store(Z, scratch(0), 4)
    if wait:
        code.drain(Unit.DMA_OUT)
    code.load(scratch(64), Z, 4)
    code.store(Y, scratch(64), 4)
    return code


def core_follows_dma_out(wait):
    code = Code()
    code.copy_word(X, LOCAL_BASE)
    code.store(Z, scratch(0), 4)
    if wait:
        code.drain(Unit.DMA_OUT)
    code.copy_word(Z, Y)
    return code


COPIES = [
    core_reads_scratch,
    core_overwrites_scratch,
    core_reads_a_cb,
    core_reads_its_own_update_of_a_cb,
    cores_share_scratch,
    dma_in_follows_dma_out,
    core_follows_dma_out,
]


@pytest.mark.parametrize("wait", [True, False])
@pytest.mark.parametrize("program", COPIES)
def test_a_missing_wait_gives_a_wrong_answer(program, wait):
    y = floats(0)
    launch(program(wait), floats(7), y, floats(0))
    assert (y[0] == 7) == wait


def test_dmas_of_one_queue_take_effect_in_order():
    code, z = Code(), floats(0)
    code.load(scratch(0), X, 4)  # a miss, and so the slower
    code.load(scratch(0), Y, 4)
    code.store(Z, scratch(0), 4)
    launch(code, floats(1), floats(2), z, dram="x")
    assert z[0] == 2


def test_local_memory_starts_as_nans():
    code, y = Code(), floats(0)
    code.store(X, scratch(4000), 4)
    launch(code, y)
    assert np.isnan(y[0])
