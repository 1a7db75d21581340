"""`mtiac compile`, and `mtiac sim` on what it writes."""

import json
import os
import re
import shlex

import numpy as np
import pytest

import mtiac as package

SIGNATURE = ("--signature", "*fp32,*fp32,i32", "-D", "BLOCK=256")
TRAP = "raise SystemExit('the host code ran')\n"


def test_with_a_signature_no_host_code_runs(mtiac, write, tmp_path):
    host = "import a_package_for_gpus\nx = a_package_for_gpus.ones(4, device='cuda')\nn = len(x)\n" + TRAP
    mtiac("compile", write("01-größe 2.py", host, kernel=True), *SIGNATURE)
    parameters = package.load(tmp_path / "01-größe 2.elf").metadata.parameters
    assert [(each.type, each.written, each.alias_group) for each in parameters] == [
        ("*fp32", False, 0),
        ("*fp32", True, 1),
        ("i32", False, None),
    ]


def test_annotations_defaults_and_the_first_configuration_make_a_signature(mtiac, write):
    text = """
    import triton, triton.language as tl
    @triton.autotune([triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 64})], key=[])
    @triton.jit
    def fill(out: tl.pointer_type(tl.float16), start: tl.int64, BLOCK: tl.constexpr, value=0.5):
        tl.store(out + start + tl.arange(0, BLOCK), value)
    raise SystemExit('the host code ran')
    """
    tt = mtiac("compile", write("k.py", text), "--emit", "tt").stdout
    assert re.findall(r'tt.type = "(.*?)"', tt) == ["*fp16", "i64", "fp32"] and "tensor<32x" in tt


def test_else_the_file_runs_as_far_as_the_first_launch(mtiac, write):
    host = "if __name__ == '__main__':\n  print('before')\n  try: launch(block=64)\n  except Exception: pass\n  " + TRAP
    done = mtiac("compile", write("k.py", host, kernel=True), "--emit", "tt")
    assert "tensor<64xf32>" in done.stdout and done.stdout.startswith("module") and done.stderr == "before\n"
    assert "tensor<8xf32>" in mtiac("compile", "k.py", "--emit", "tt", "-D", "BLOCK=8").stdout


def test_a_launch_supplies_what_heuristics_compute(mtiac, write):
    host = """
    scale = triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["n"])})(scale)
    scale = triton.autotune([triton.Config({}, num_warps=warps) for warps in (4, 8)], key=["n"])(scale)
    import numpy as np
    scale[(1,)](np.zeros(300, np.float16), np.zeros(300, np.float32), 300)
    """
    assert "tensor<512xf16>" in mtiac("compile", write("k.py", host, kernel=True), "--emit", "tt").stdout


def test_failing_all_three_the_error_has_a_command_to_fill_in(mtiac, write):
    error = mtiac("compile", write("my kernel.py", "1 / 0", kernel=True), status=1).stderr
    assert "ZeroDivisionError" in error
    command = error.splitlines()[-1].replace("<type of n>", "i32").replace("<value>", "16")
    assert "tensor<16xf16>" in mtiac(*shlex.split(re.sub("<.*?>", "*fp16", command))[1:], "--emit", "tt").stdout


def test_remarks_follow_the_options_that_help_lists(mtiac, write):
    assert re.search(r"pid_mapping=auto .*zigzag.*pipeline=1", mtiac("compile", "--help").stdout, re.DOTALL)
    remarks = mtiac("compile", write("k.py", kernel=True), *SIGNATURE, "--remarks", "-O", "pid_mapping=zigzag").stderr
    assert "k.py:8: SE: mul" in remarks and "by zigzag" in remarks


def test_every_dump_parses_again(mtiac, write, tmp_path):
    flags = ("--emit", "asm", "--dump-dir", "dumps", "--time-passes", "--print-ir-after", "cse")
    done = mtiac("compile", write("k.py", kernel=True), *SIGNATURE, *flags)
    assert "\tsd\t" in done.stdout and "IR after cse" in done.stderr and "total" in done.stderr
    dumps = [each.read_text() for each in sorted((tmp_path / "dumps").iterdir())]
    assert "tt.load" in dumps[0] and "llvm.func" in dumps[-1]
    parsed = mtiac("opt", "-", "--split-input-file", input="\n// -----\n".join(dumps)).stdout
    assert parsed.count("// -----") == len(dumps) - 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--signature", "*fp32,i32"), "has 2 entries, and scale needs 3: x, out, n"),
        (("--signature", "*fp32,*fp33,i32"), "no type named 'fp33'"),
        (SIGNATURE[:2], "BLOCK=<value>"),
        ((*SIGNATURE, "-D", "BLOK=1"), "did you mean BLOCK?"),
        ((*SIGNATURE, "-D", "BLOCK=100"), "k.py:7:"),
        ((*SIGNATURE, "-k", "scal"), "did you mean scale?"),
        ((*SIGNATURE, "-O", "pipelin=0"), "did you mean pipeline?"),
        ((*SIGNATURE, "--print-ir-after", "no-such-pass"), "no-such-pass"),
        ((*SIGNATURE, "-o", "missing/k.elf"), "cannot write missing/k.elf"),
        ((*SIGNATURE, "-o", "k.py"), "the file to compile"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_no_file(mtiac, write, tmp_path, flags, message):
    assert message in mtiac("compile", write("k.py", kernel=True), *flags, status=1).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["k.py"]


def test_ctrl_c_in_a_pass_leaves_the_old_output_and_nothing_else(mtiac, write, tmp_path):
    host = """
    import signal, mtiac.passes.buffers.split_cores as module
    module.SplitCores.run_on_module = lambda *_: signal.raise_signal(signal.SIGINT)
    launch()
    """
    write("k.elf", "old")
    variables = os.environ | {"TMPDIR": str(tmp_path), "MTIAC_CACHE": "off"}
    assert mtiac("compile", write("k.py", host, kernel=True), status=130, env=variables).stderr == "interrupted\n"
    assert sorted(os.listdir(tmp_path)) == ["k.elf", "k.py"] and (tmp_path / "k.elf").read_text() == "old"


def test_a_saved_elf_runs_on_npy_files(mtiac, write, tmp_path):
    mtiac("compile", write("k.py", kernel=True), *SIGNATURE, "-o", "saved.elf")
    (tmp_path / "k.py").unlink()
    x = np.arange(1000, dtype=np.float32)
    np.save(tmp_path / "x.npy", x), np.save(tmp_path / "out.npy", np.zeros_like(x))

    tile = "--tile-height", 2, "--tile-width", 3, "--base-pe", 9
    mtiac("sim", "saved.elf", "--grid", 4, "x.npy", "out.npy", "n=900", "--report", "report.json", *tile)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), 3 * x * (x < 900))
    (launch,) = json.loads((tmp_path / "report.json").read_text())["launches"]
    assert (launch["grid"], launch["pes"]) == ([4, 1, 1], 6)

    assert "`out` overlaps `x`" in mtiac("sim", "saved.elf", "--grid", 4, "x.npy", "x.npy", -1, status=1).stderr
    assert "`x` must be a .npy" in mtiac("sim", "saved.elf", "--grid", 4, "saved.elf", "x.npy", 1, status=1).stderr
    assert "x.npy: cannot load the ELF" in mtiac("sim", "x.npy", "--grid", 4, status=1).stderr
