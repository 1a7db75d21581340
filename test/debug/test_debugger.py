"""Sessions of the debugger, scripted from standard input."""

import inspect
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mtiac
import mtiac.language as tl
from mtiac.runtime.launching import watching
from mtiac.sim.debugger.session import COMMANDS


@mtiac.jit
def mix(x, bits, factor, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    value = tl.load(x + i)
    tl.store(x + i, value * factor)
    tl.store(bits + i, tl.load(bits + i) ^ 0x5555)


@mtiac.jit
def only_five(x, offset):
    if tl.program_id(0) == 5:
        tl.store(x + offset, tl.load(x) * tl.load(x + 1))


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return first + next(index for index, line in enumerate(lines) if text in line)


XOR, FIVE = line_of(mix, "^"), line_of(only_five, "store")


def launch_mix(programs=4, **keywords):
    x, bits = np.arange(64 * programs, dtype=np.float32) + 0.5, np.arange(64 * programs, dtype=np.int32)
    report = mix[(programs,)](x, bits, 2.0, 64, pid_mapping="round_robin", **keywords).report
    assert (x == 2 * np.arange(x.size) + 1).all() and (bits == np.arange(x.size) ^ 0x5555).all()
    return report


def launch_five(offset=2):
    only_five[(6,)](np.array([1.5, 2.25, 0], np.float64), offset, pid_mapping="round_robin")


@pytest.fixture
def debug(converse, use_settings):
    """Runs `program` under the commands, on 8 PEs."""
    use_settings("[chip]\nrows = 1\n", debugger=True, first_process=os.getpid())

    def session(*commands, program=launch_mix):
        watching._debugger.cache_clear()
        return converse(commands, program)

    return session


def pc_in(answer):
    return int(re.search(r"=> (0x\w+)", answer)[1], 16)


def test_stepping_changes_neither_results_nor_cycles(debug):
    reports = []
    debug("step 7", "next", "pe 3", "continue", program=lambda: reports.append(launch_mix(40)))
    debug(program=lambda: reports.extend([launch_five(), launch_mix(40)]))  # it has let go by the second
    assert reports[0] == reports[2]


def test_a_core_starts_with_its_arguments_and_steps_one_instruction_at_a_time(debug):
    start, _, number, one, three = debug("pe 3", "registers a1", "step", "step 2")[:5]
    assert start.startswith("launch of mix\ncycle 1,000: PE 0, core 0")
    assert number.split() == ["x11", "a1", "0x0000000000000003", "3"]
    assert (pc_in(one), pc_in(three)) == (pc_in(start) + 4, pc_in(start) + 12)
    assert "PE 3, core 0" in three


def test_a_breakpoint_on_a_line_or_an_address(debug):
    _, added, hit, source = debug(f"break {XOR}", "continue", "list")[:4]
    assert added == f"breakpoint 1 at test_debugger.py:{XOR}, on the chosen PE\n"
    assert hit.startswith("breakpoint 1\n") and f"test_debugger.py:{XOR}  tl.store(bits" in hit
    assert re.search(rf"=> +{XOR} +tl\.store\(bits", source)
    assert debug(f"break {pc_in(hit):#x}", "continue")[2] == hit
    assert debug(f"break {XOR}", "delete 1", "continue")[3] == "mix has finished\n"


def test_a_breakpoint_holds_on_the_chosen_pe_unless_it_is_for_any(debug):
    def stops(*commands):
        answers = debug(*commands, *["continue"] * 20, program=launch_mix)
        return {int(found[1]) for each in answers if (found := re.match(r"breakpoint 1\n.*PE (\d+)", each))}

    last = pc_in(debug("core 1", "step 3")[2])
    assert stops("pe 2", f"break {last:#x}") == {2}
    assert stops(f"break {last:#x} any") == set(range(8))


def test_breakpoints_and_launch_reach_into_later_launches(debug):
    def program():
        launch_mix()
        launch_five()

    _, added, hit = debug(f"break test_debugger.py:{FIVE} any", "continue", program=program)[:3]
    assert "a later one may" in added and hit.startswith("mix has finished\nbreakpoint 1\n")
    assert debug(f"break {XOR}", "launch", program=program)[2].startswith("mix has finished\nlaunch of only_five\n")


def test_memory_is_shown_by_offset_and_by_address(debug):
    x = np.array([1.5, 2.25, 0])
    places = ["0x40 u16 2", "0xfffffffff0000040 u16 2", f"{x.ctypes.data + 8} fp64"]
    answers = debug(*(f"memory {each}" for each in places), program=lambda: only_five[(1,)](x, 2))
    assert answers[1:4] == ["0x00040  ffff ffff\n", "0x00040  ffff ffff\n", "x+0x00008  2.25  0.0\n"]


def test_a_failed_launch_can_be_looked_at(debug):
    def program():
        with pytest.raises(mtiac.SimulationError, match="out of bounds"):
            launch_five(offset=100)

    _, failure, refusal = debug("continue", "step", program=program)[:3]
    assert failure.startswith("the launch has failed: ") and "PE 5" in failure
    assert refusal.startswith("error: the launch has failed")


MISTAKES = {
    "jump": "there is no command 'jump'",
    "pe": "usage: pe N",
    "pe 8": "its PEs are from 0 to 7",
    "core 2": "at most 1",
    "step 0": "at least 1",
    "step many": "whole number, not 'many'",
    "break 1": f"these do: .*{XOR}",
    "break 0x10": "no instruction starts there",
    f"break {XOR} all": "only `any`",
    "delete 4": "no breakpoint 4",
    "registers q1": "no register 'q1'",
    "registers v": "core 0 has no vector registers",
    "memory 0 f32": "no type 'f32'",
    "memory 999999": "nor in the 393216 bytes",
    "memory cb3": "has not defined CB 3",
    "cp 8": "at most 7",
}


def test_a_mistake_gets_one_line_and_the_session_goes_on(debug):
    for answer, expected in zip(debug(*MISTAKES)[1:-1], MISTAKES.values(), strict=True):
        assert re.fullmatch(f"error: .*{expected}.*\n", answer)


WORDS = [
    "0",
    "1",
    "3",
    "40",
    "-1",
    "393215",
    "0x",
    "*",
    ":",
    ".:3",
    "x",
    "v",
    "v8",
    "sp",
    "a0",
    "cb0",
    "cb",
    "bf16",
    "any",
]
COMMAND = st.tuples(
    st.sampled_from([each for each in COMMANDS if each != "quit"]), st.lists(st.sampled_from(WORDS), max_size=3)
)


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 200), st.lists(COMMAND, min_size=20, max_size=40))
def test_no_commands_disturb_the_launch(debug, steps, commands):
    debug("core 1", f"step {steps}", *(" ".join([name, *words]) for name, words in commands))


def test_the_manual_lists_every_command(debug):
    manual = (Path(__file__).parents[2] / "docs" / "debugging.md").read_text(encoding="utf-8").replace("\\|", "|")
    usages = [re.split(r"\s{2,}", line)[0] for line in debug("help")[1].splitlines()]
    assert re.findall(r"^\| `([a-z].*?)` \|", manual, re.MULTILINE) == usages


SCRIPT = """
import numpy as np, triton, triton.language as tl

@triton.jit
def count(x, n):
    for _ in range(n):
        tl.atomic_add(x, 1)

if __name__ == "__main__":
    x = np.zeros(1, np.int32)
    try:
        count[(1,)](x, 10**8)
    finally:
        print("x is", x[0])
"""


def test_quit_ends_the_program_and_leaves_its_arrays_as_they_were(tmp_path):
    (tmp_path / "k.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "mtiac", "debug", "k.py"]
    done = subprocess.run(command, cwd=tmp_path, input="break 7\nc\nstep 500\nq\n", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "breakpoint 1\n" in done.stdout and done.stdout.endswith("x is 0\n")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_at_a_terminal_ctrl_c_stops_at_the_prompt(tmp_path):
    (tmp_path / "k.py").write_text(
        SCRIPT.replace(
            "    for _ in range(n):\n", "    for _ in range(n):\n        if _ == 0: tl.device_print('running')\n"
        )
    )
    ours, theirs = os.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "mtiac", "debug", "k.py"], cwd=tmp_path, stdin=theirs, stdout=theirs
    ) as process:
        os.close(theirs)

        def expect(pattern):
            shown = b""
            while not re.search(pattern, shown, re.DOTALL):
                shown += os.read(ours, 4096)

        expect(rb"\(mtiac\) ")
        os.write(ours, b"continue\n")
        expect(b"running")
        process.send_signal(signal.SIGINT)
        expect(rb"interrupted.*\(mtiac\) ")
        os.write(ours, b"quit\n")
        expect(b"x is 0")
        assert process.wait() == 0
    os.close(ours)
