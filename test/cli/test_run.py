"""`mtiac run`, and the stand-in for Triton that programs get under it."""

import json
import os
import re
import signal
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest


def launches(folder):
    report = json.loads((folder / "report.json").read_text())
    assert report["format"] == 1
    return report["launches"]


@pytest.mark.parametrize("program", [["show.py"], ["-m", "show"]])
def test_a_program_runs_as_under_python(mtiac, write, tmp_path, program):
    write("show.py", "import sys\nprint(__name__, sys.argv, sys.path[0], input(), __file__)\nsys.exit(7)")
    command = [*program, "--report", "-m", "--", "-h"]
    python = subprocess.run([sys.executable, *command], cwd=tmp_path, input="hi", capture_output=True, text=True)
    assert mtiac("run", "-O", "num_warps=8", *command, input="hi", status=7).stdout == python.stdout != ""


def test_the_report_and_the_summary(mtiac, write, tmp_path):
    script = write("k.py", "launch()\nimport os; os.chdir('/')\nlaunch(2000)", kernel=True)
    done = mtiac("run", "--report", "report.json", "--dram", "x,typo", script)
    first, second = launches(tmp_path)
    assert (first["kernel"], first["grid"], second["grid"]) == ("scale", [8, 1, 1], [16, 1, 1])
    assert set(first["busy"]) == {"dma_in", "dma_out", "dpe", "se", "mlu", "re", "vector"}
    assert first["bytes"]["dram"] >= 4000 and first["instructions"] > 0
    assert done.stdout == "" and f"2 launches, {first['cycles'] + second['cycles']:,} simulated cycles" in done.stderr
    assert done.stderr.count("warning") == 1 and "--dram names `typo`" in done.stderr


def test_a_long_launch_on_few_pes_gets_a_warning(mtiac, write):
    script = """
    import numpy as np
    @triton.jit
    def clear(out, blocks):
        for block in range(blocks):
            tl.store(out + block * 4096 + tl.arange(0, 4096), 0.0)
    clear[(1,)](np.ones(2**19, np.float32), 128)
    """
    summary = mtiac("run", write("k.py", script, kernel=True)).stderr
    assert re.search(r"warning: clear left the 64 PEs idle for 9\d% .* its grid has 1 program;", summary)


def test_the_summary_of_a_launch_on_a_tile_counts_only_its_pes(mtiac, write, tmp_path):
    script = """
    import numpy as np
    @triton.jit
    def clear(out, blocks):
        for block in range(blocks):
            tl.store(out + block * 4096 + tl.arange(0, 4096), 0.0)
    clear[(1,)](np.ones(2**19, np.float32), 128, tile_height=2, tile_width=2)
    """
    summary = mtiac("run", "--report", "report.json", write("k.py", script, kernel=True)).stderr
    (launch,) = launches(tmp_path)
    assert launch["pes"] == 4 and "left the 4 PEs idle" in summary
    assert f"dma_out {launch['busy']['dma_out'] / 4 / launch['cycles']:.0%}" in summary


def test_a_failure_inside_a_package_is_placed_in_the_script(mtiac, write):
    script = write("k.py", "import numpy as np\nnp.linspace(0, 1, -1)\nlaunch()", kernel=True)
    assert re.search(r"fails before launching it, at \S*k\.py:\d+", mtiac("compile", script, status=1).stderr)


def test_children_inherit_the_stand_in_and_the_flags(mtiac, write, tmp_path):
    write("small.toml", "[chip]\nrows = 2\n")
    write(
        "child.py", "launch()\nassert triton.runtime.driver.active.get_current_target().backend == 'mtia'", kernel=True
    )
    parent = """
    import multiprocessing, subprocess, sys
    def report():
        from importlib.metadata import version
        from triton.runtime import driver
        print(version("triton"), driver.active.utils.get_device_properties(0)["multiprocessor_count"])
    if __name__ == "__main__":
        subprocess.run([sys.executable, "child.py"], check=True)
        multiprocessing.get_context("spawn").Process(target=report).start()
    """
    done = mtiac("run", "--machine", "small.toml", "--dram", "out", "--report", "report.json", write("p.py", parent))
    assert done.stdout == "3.9.0 16\n"
    assert [each["held_in_dram"] for each in launches(tmp_path)] == [["out"]]


def test_a_mistake_in_a_launch_is_shown_without_a_traceback(mtiac, write):
    error = mtiac("run", write("k.py", "scale[(1,)]([1], 0, 1, 8)", kernel=True), status=1).stderr
    assert "k.py:15: error: argument `x` is a list" in error and "Traceback" not in error


def test_the_programs_own_error_keeps_its_traceback(mtiac, write):
    error = mtiac("run", write("k.py", "1 / 0"), status=1).stderr.splitlines()
    assert error[0].startswith("Traceback") and "k.py" in error[1] and error[-1].startswith("ZeroDivisionError")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["absent.py"], 2, "there is no script absent.py"),
        (["-m", "absent.module"], 1, "No module named 'absent'"),
        (["-m", "email"], 1, "error: No module named email.__main__"),
        (["-O", "pipeline", "k.py"], 2, "expected KEY=VALUE"),
        (["-O", "pipeline=7", "k.py"], 1, "pipeline must be 0 or 1"),
        (["--report", "absent/r.json", "k.py"], 1, "there is no folder absent"),
        (["--machine", "k.py", "k.py"], 1, "k.py"),
    ],
)
def test_a_mistaken_flag_is_refused_before_the_program_starts(mtiac, write, flags, status, message):
    write("k.py", "print('started')")
    done = mtiac("run", *flags, status=status)
    assert message in done.stderr and done.stdout == ""


def test_the_stand_in_has_what_scripts_use_and_nothing_of_real_tritons(mtiac, write):
    script = """
    import importlib.util, sys
    import mtiac.language
    from triton.compiler import ASTSource
    from triton.language.extra import libdevice
    from triton.language.extra.cuda.libdevice import tanh
    from triton.runtime.driver import driver
    from triton.tools.tensor_descriptor import TensorDescriptor

    assert triton.__version__ == "3.9.0" and tl is mtiac.language and tanh is libdevice.tanh
    assert driver.active is triton.runtime.driver.active
    assert importlib.util.find_spec("triton._C") is None and importlib.util.find_spec("triton.language.absent") is None
    compiled = triton.compile(ASTSource(scale, dict(x="*fp16", out="*fp16", n="i32"), {3: 32}))
    assert "tensor<32xf16>" in compiled.asm["tt"]

    seen = []
    triton.knobs.runtime.launch_enter_hook.add(lambda launch: seen.append(launch.get()))
    scale = triton.jit(scale.fn, launch_metadata=lambda grid, kernel, args: {"flops": args["n"], "grid": grid})
    triton.set_allocator(lambda size, alignment, stream: None)
    launch()
    assert seen == [{"name": "scale", "flops": 1000, "grid": (8, 1, 1)}]
    """
    assert "1 launch" in mtiac("run", write("k.py", script, kernel=True)).stderr


def test_sweeps_run_only_on_request(mtiac, write):
    script = """
    @triton.testing.perf_report(triton.testing.Benchmark(["n"], [100, 200], "block", [64], ["ms"], "sweep", {}))
    def timing(n, block):
        return triton.testing.do_bench(lambda: launch(n, block), quantiles=[0.5, 0.2, 0.8])
    timing.run(print_data=True, show_plots=True)
    """
    skipped = mtiac("run", write("k.py", script, kernel=True))
    assert skipped.stdout == "" and "--benchmarks" in skipped.stderr
    rows = [line.split() for line in mtiac("run", "--benchmarks", "k.py").stdout.splitlines()]
    assert rows[:2] == [["sweep:"], ["n", "ms"]] and [row[0] for row in rows[2:]] == ["100", "200"]
    assert 0 < float(rows[2][1]) < 0.01


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
@pytest.mark.parametrize("real_triton", ["installed", "absent"])
@pytest.mark.slow
def test_pytorch_works(write, tmp_path, real_triton):
    script = """
    import torch, torch._dynamo
    from torch._inductor.runtime import triton_helpers, triton_heuristics
    weight = torch.ones(3, requires_grad=True, device=triton.runtime.driver.active.get_active_torch_device())
    weight.sum().backward()
    torch.optim.SGD([weight], lr=0.25).step()
    out = torch.empty(3)
    scale[(1,)](weight, out, 3, 4)
    print(torch.compile(lambda x: x + 1, backend="eager")(out).tolist())
    """
    python = [sys.executable]
    if real_triton == "absent":  # a copy of this environment's packages, less Triton
        packages = tmp_path / "packages"
        packages.mkdir()
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            if not entry.name.startswith("triton"):
                (packages / entry.name).symlink_to(entry)
        start = f"import site; site.addsitedir({os.fspath(packages)!r}); from mtiac.cli import main; main()"
        python += ["-S", "-c", start]
    elif not find_spec("triton"):
        pytest.skip("needs Triton")
    else:
        python += ["-m", "mtiac"]
    done = subprocess.run(
        [*python, "run", write("k.py", script, kernel=True)], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "[3.25, 3.25, 3.25]\n", done.stderr


def test_the_trace_and_the_profile_point_at_source_lines(mtiac, write, tmp_path):
    script = write(
        "k.py",
        "import os\nlaunch(2**16)\nlaunch()\nif not os.fork():\n  launch()\n  os._exit(0)\nos.wait()",
        kernel=True,
    )
    profile = mtiac("profile", "--trace", "t.json", "--report", "report.json", script).stdout
    assert re.search(r"k.py:8 +dma_in +\d+ +\d+\.\d%.*tl\.store", profile)
    assert {line["position"]["line"] for line in launches(tmp_path)[0]["profile"] if line["unit"] == "se"} == {8}
    own, childs = (
        json.loads(file.read_text())["traceEvents"] for file in (tmp_path / "t.json", *tmp_path.glob("t.*.json"))
    )
    assert [sum(event["name"] == "scale" for event in events) for events in (own, childs)] == [2, 1]
    assert any(event["args"].get("line") == "k.py:8" for event in own)


def test_check_stops_a_race_that_otherwise_runs(mtiac, write):
    script = """
    import numpy as np
    @triton.jit
    def last_wins(out):
        tl.store(out, tl.program_id(0))
    last_wins[(64,)](np.zeros(1, np.int32))
    """
    mtiac("run", write("k.py", script, kernel=True))
    assert re.search(r"k.py:19.*error: .*race", mtiac("run", "--check", "k.py", status=1).stderr)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_stops_cleanly(write, tmp_path):
    script = """
    import mtiac.runtime.launching.watching, numpy as np
    mtiac.runtime.launching.watching.QUIET_SECONDS = 0
    x = np.ones(1024, np.float32)
    try:
        scale[(2**28,)](x, x, 1024, 1)
    finally:
        print("untouched" if (x == 1).all() else "changed")
    """
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "mtiac", "run", write("k.py", script, kernel=True)]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        while b"PEs done" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"interrupted" not in shown:
            shown += os.read(ours, 4096)
        assert (process.stdout.read(), process.wait()) == (b"untouched\n", 130)
    os.close(ours)
    assert b"Traceback" not in shown


def test_a_timing_only_run_says_that_it_has_no_results(mtiac, write, tmp_path):
    script = write("k.py", "launch()", kernel=True)
    done = mtiac("run", "--timing-only", "--report", "report.json", script, status=1)  # its own check fails
    assert [each["computed"] for each in launches(tmp_path)] == [False]
    assert "the results of 1 launch were not computed" in done.stderr
