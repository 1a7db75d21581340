"""`mtiac compile` on the IR that it printed."""

import numpy as np
import pytest
from click.testing import CliRunner

import mtiac
from mtiac.cli import main

TRITONS = """\
#loc = loc("add.py":4:0)
module {
  tt.func public @add(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}) attributes {noinline = false} {
    %0 = tt.get_program_id x : i32
    tt.return
  }
}
"""
BY_HAND = """\
func.func @fill(%out: !tt.ptr<f32>, %value: f32) {
  %true = arith.constant true
  "tt.store"(%out, %value, %true) : (!tt.ptr<f32>, f32, i1) -> ()
  return
}
"""


@pytest.fixture
def run(tmp_path, monkeypatch, use_settings):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mtiac.cli.compile._collect_garbage_seldom", lambda: None)

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@pytest.fixture
def emit(mtiac, write):
    write("k.py", kernel=True)
    return lambda level: (
        mtiac("compile", "k.py", "--signature", "*fp32,*fp32,i32", "-D", "BLOCK=128", "--emit", level).stdout
    )


@pytest.mark.parametrize("level", ["tt", "mtia"])
def test_edited_ir_reaches_an_elf(run, emit, write, level):
    text = emit(level)
    assert "%x" in text and "%out" in text and "%arg" not in text
    assert run("opt", write("k.mlir", text)) == text
    run("compile", write("k.mlir", text.replace("3.000000e+00", "5.0")))
    x, out = np.arange(1000, dtype=np.float32), np.zeros(1000, np.float32)
    mtiac.load("k.elf")[(8,)](x, out, 1000)
    np.testing.assert_array_equal(out, 5 * x)
    assert "mtia_issue" in run("compile", "k.mlir", "--emit", "c")
    assert "k.mlir:" in run("compile", "k.mlir", "--remarks")


def _with_a_ring(offset, slots):
    return f"""\
func.func @k.vector_core() attributes {{mtia.kernel = "k", mtia.core = 1, mtia.local_bytes = 20480}} {{
  "mtia.define_cb"() {{cb = 0, offset = {offset}, slot_bytes = 1024, slots = {slots}}} : () -> ()
  %kept = "mtia.scratch"() {{offset = 18432}} : () -> memref<512xf32>
  return
}}
"""


@pytest.mark.parametrize(
    ("offset", "slots", "complaint"),
    [(0, 2, "takes bytes 0 to 2048"), (16384, 3, "overlaps the scratch buffer at 18432"), (20480, 999, "to 1043456")],
)
def test_a_circular_buffer_that_was_moved_onto_something_is_refused(run, write, offset, slots, complaint):
    said = run("compile", write("k.mlir", _with_a_ring(offset, slots)), status=1)
    assert said.startswith("k.mlir:2:3: error: ") and complaint in said


def test_a_circular_buffer_that_was_deepened_counts_as_used(run, write):
    run("compile", write("k.mlir", _with_a_ring(20480, 8)))
    assert mtiac.load("k.elf").metadata.local_bytes == 20480 + 8 * 1024


def test_a_misspelt_member_of_a_closed_set_gets_a_suggestion(run, emit, write):
    text = emit("mtia").replace('function = "mul"', 'function = "mull"')
    assert "did you mean mul?" in run("compile", write("k.mlir", text), status=1)


def test_arguments_written_by_hand_get_their_types(run, write):
    run("compile", write("k.mlir", BY_HAND))
    out = np.zeros(1, np.float32)
    mtiac.load("k.elf")[(1,)](out=out, value=2.5)
    assert out[0] == 2.5


@pytest.mark.parametrize("name", ["add.ttir", "add.mlir"])
@pytest.mark.parametrize("command", ["compile", "opt"])
def test_tritons_own_ir_is_named(run, write, command, name):
    assert run(command, write(name, TRITONS), status=1).startswith(f"{name}:3:3: error: this is Triton's own IR")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no kernel"),
        (BY_HAND + BY_HAND.replace("fill", "other"), "k.mlir:6:1: error: a file holds one kernel"),
        ("func.func @f(%a: i32) -> i32 { return %a : i32 }", "returns nothing"),
        ("func.func private @f()", "has one block"),
        ("func.func @f(%a: tensor<4xf32>) { return }", "cannot take a tensor<4xf32>"),
        ('func.func @f() { %x = "mtia.alloc"() : () -> memref<4xf32>\n return }', "part of the way from tt to mtia"),
        (BY_HAND.replace("(%out, %value, %true) :", "(%out, %value, %true) {mask} :"), "k.mlir:3:3: error: 'tt.store'"),
        (
            BY_HAND.replace(
                "%true = arith.constant true", "%true = math.isnan %value : f32\n%t = math.tan %value : f32"
            ).replace("%value, %true", "%t, %true"),
            "needs tanf",
        ),
        (BY_HAND.replace("f32) {", "f32 {tt.divisibilty = 16}) {"), "did you mean tt.divisibility?"),
        (BY_HAND.replace("f32) {", "f32 {tt.alias_group = -1}) {"), "k.mlir:1:1: error: tt.alias_group must be from 0"),
        (BY_HAND.replace("f32) {", "f32 {tt.name = 7}) {"), "tt.name must be a str, not 7"),
        (_with_a_ring(20480, 2).replace("core = 1", 'core = "seven"'), "mtia.core must be from 0 to 1, not 'seven'"),
        ("module attributes {mtia.format = 2} {}", "format 2"),
    ],
)
def test_what_is_not_a_kernel_is_refused(run, write, text, complaint):
    assert complaint in run("compile", write("k.mlir", text), status=1)


def test_flags_for_python_are_refused(run, write):
    assert "--signature is for Python kernels" in run(
        "compile", write("k.mlir", BY_HAND), "--signature", "i32", status=2
    )


def test_a_pass_keeps_the_name_that_a_release_gave_it(run, write):
    said = run("compile", write("k.mlir", BY_HAND), "--print-ir-after", "batch-scalar-loads")
    assert "IR after batch-loads" in said


def test_ir_for_another_dpe_is_refused(run, write):
    banks = '%n = arith.constant 32 : i64\n  %re = "mtia.banks"(%n) {tile = 64} : (i64) -> memref<32x32xf32>\n  return'
    file = write("k.mlir", _with_a_ring(20480, 2).replace("return", banks))
    assert "k.mlir:5:9: error: this IR was made for dpe.tile = 64" in run("compile", file, status=1)
    run("compile", file, "--machine", write("wide.toml", "dpe.tile = 64"))
