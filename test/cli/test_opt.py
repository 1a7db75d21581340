TWICE = """func.func @f(%a: i32) -> (i32, i32) {
  %0 = arith.muli %a, %a : i32
  %1 = arith.muli %a, %a : i32
  return %0, %1 : i32, i32
}
"""


def test_it_runs_passes_on_a_file(mtiac, write, tmp_path):
    mtiac("opt", write("in.mlir", TWICE), "--pass-pipeline=builtin.module(cse)", "--print-locations", "-o", "out.mlir")
    text = (tmp_path / "out.mlir").read_text()
    assert text.count("arith.muli") == 1 and ":2:8)" in text


def test_a_bad_part_is_located_and_the_others_still_run(mtiac):
    done = mtiac(
        "opt", "-", "--split-input-file", "-p", "cse", input=f"{TWICE}// -----\n  bad\n// -----\n{TWICE}", status=1
    )
    assert done.stdout.count("arith.muli") == 2
    assert done.stderr.startswith("<stdin>:7:3: error:") and "      bad\n      ^\n" in done.stderr


def test_help_lists_the_passes_and_a_misspelt_one_gets_a_suggestion(mtiac):
    assert "loop-over-programs" in mtiac("opt", "--help").stdout
    assert "did you mean loop-over-programs?" in mtiac("opt", "-", "-p", "loop-over-program", input="", status=1).stderr
