"""A compile that meets Ctrl-C or a fork leaves the process able to compile again."""

import itertools
import os
import signal
import sys
import threading

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.passes.buffers.split_cores import SplitCores

BODY = "i = tl.arange(0, 64); tl.store(x + i, tl.load(x + i, mask=i < 50) + C, mask=i < 50)"


def adds(kernel, constant):
    x = np.zeros(64, np.float32)
    kernel[(1,)](x, constant)
    return x[0] == constant


def calls_while(run, at_each):
    """Runs `at_each` with the number of each call of a Python function, also of those that MLIR or LLVM make."""
    numbers = itertools.count()
    sys.setprofile(lambda frame, event, _: event == "call" and at_each(next(numbers)))
    try:
        run()
    finally:
        sys.setprofile(None)
    return next(numbers)


def test_ctrl_c_anywhere_in_a_compile_is_a_keyboard_interrupt(define):
    kernel, x = define(BODY, "x", "C: tl.constexpr"), np.zeros(64, np.float32)
    assert adds(kernel, 2)
    total = calls_while(lambda: kernel.warmup(x, 3, grid=(1,)), lambda _: None)
    for constant, moment in enumerate(range(total // 50, total * 9 // 10, total // 40), 4):
        with pytest.raises(KeyboardInterrupt):
            calls_while(
                lambda: kernel.warmup(x, constant, grid=(1,)),  # noqa: B023 - it is called at once
                lambda number: number == moment and signal.raise_signal(signal.SIGINT),  # noqa: B023
            )
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert adds(kernel, constant)


def test_ctrl_c_stops_a_constexpr_function_that_never_ends():
    @mtiac.constexpr_function
    def stuck():
        signal.raise_signal(signal.SIGINT)
        pytest.fail("it went on")

    @mtiac.jit
    def kernel(x):
        tl.store(x, stuck())

    with pytest.raises(KeyboardInterrupt):
        kernel[(1,)](np.zeros(1, np.int32))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("busy", ["compiling", "launching"])
def test_a_child_forked_while_another_thread_is_busy_compiles_and_launches(define, monkeypatch, busy):
    kernel, started, forking = define(BODY, "x", "C: tl.constexpr"), threading.Event(), threading.Event()
    counting = define("for _ in range(n): tl.store(x, tl.load(x) + 1)", "x", "n")
    count, run = np.zeros(1, np.int32), SplitCores.run

    def wait_for_the_fork(self, function):
        started.set()
        forking.wait()
        run(self, function)

    if busy == "compiling":
        monkeypatch.setattr(SplitCores, "run", wait_for_the_fork)
    thread = threading.Thread(target=lambda: counting[(1,)](count, 3000))
    thread.start()
    while thread.is_alive() and not (started.wait(0.001) or count[0]):
        pass
    forking.set()
    if not (child := os.fork()):
        signal.alarm(120)
        os._exit(not adds(kernel, 5))
    thread.join()
    assert os.waitpid(child, 0)[1] == 0 and count[0] == 3000


@pytest.mark.parametrize("body", ["tl.store(x, n)", "tl.store(x + i, tl.exp(tl.load(x + i)))"])
def test_ctrl_c_stops_a_launch_and_undoes_it(define, body):
    kernel = define(f"i = tl.arange(0, 4096)\nfor n in range(2**30):\n    {body}\n    tl.debug_barrier()", "x")
    x = np.zeros(4096, np.float32)
    kernel.warmup(x, grid=(64,))
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        with pytest.raises(KeyboardInterrupt) as stopped:
            kernel[(64,)](x, cycle_limit=10**15)
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert "simulate" in [each.name for each in stopped.traceback] and not x.any()
