"""C that people write: the manual's example, mistakes, the command line and the explicitly scheduled kernels."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mtiac.codegen.backend import metadata_in
from mtiac.codegen.c.clang import CKernel, find_clang
from mtiac.target.errors import CompileError, MtiacError
from mtiac.target.machine import default_machine

ROOT = Path(__file__).parents[2]
EXAMPLE, VECTOR_EXAMPLE = re.findall(r"(?s)```c\n(.*?)```", (ROOT / "docs" / "c.md").read_text(encoding="utf-8"))
f16, f32 = np.float16, np.float32


def run(folder, *arguments, status=0, **variables):
    command = [sys.executable, "-m", "mtiac", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=os.environ | variables)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done


def test_the_manuals_example(build_c):
    x, out = np.linspace(-2, 2, 70_001, dtype=f32), np.zeros(70_001, f32)
    build_c(EXAMPLE)[(1,)](x, out, x.size, check=True)
    np.testing.assert_allclose(out, np.exp(x), rtol=1e-6)


def test_the_manuals_vector_loop(build_c):
    declarations, loop = VECTOR_EXAMPLE.split("\n", 1)
    head = EXAMPLE[: EXAMPLE.index("enum")]
    x, out = np.linspace(-2, 2, 101, dtype=f32), np.full(128, 9, f32)
    build_c(f"{head}{declarations}\nvoid run(i64 pe, const f32 *x, f32 *out, i64 n) {{ if (!pe) {loop} }}")[(1,)](
        x, out, 101
    )
    np.testing.assert_array_equal(out, [*np.maximum(x, 0), *[9] * 27])


def test_switches_tables_and_calls_link(build_c):
    code = """
        static const f32 steps[] = {0.5f, 1.5f, 2.5f};
        __attribute__((noinline)) static i64 fib(i64 n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        void run(i64 pe, const f32 *x, f32 *out, i64 n) {
          switch (pe) {
            case 0: out[0] = steps[n % 3]; break;
            case 1: out[1] = fib(n); break;
            case 2: out[2] = x[0]; break;
            case 3: out[3] = __builtin_fmodf(n, x[0]); break;
            case 4: __builtin_memcpy(out + 4, x, n - 3); break;
            case 5: out[5] = mtia_saturate(i16, f32, x[0] * 1e9f); break;
          }
        }
    """
    out = np.zeros(6, f32)
    build_c(EXAMPLE[: EXAMPLE.index("enum")] + code)[(1,)](np.array([4], f32), out, 7)
    assert out.tolist() == [1.5, 13, 4, 3, 4, 32767]


@pytest.mark.parametrize(
    ("old", "new", "on_line_with", "message"),
    [
        ("/* mtiac", "/* mtia", "/* mtia", "no comment says how to launch"),
        ("format = 1", "format = 2", "format", "reads format 1, not 2"),
        ("format = 1\n", "", "/* mtiac", "`format = 1` is missing"),
        ('"exp"', "exp", "kernel =", "this is not TOML"),
        ("local_bytes", "locl_bytes", "locl_bytes", "did you mean `local_bytes`"),
        ("local_bytes = ", "local_bytes = 99", "local_bytes", "only 393216 bytes"),
        ("written = true", "written = 1", 'name = "out"', "`written` must be true or false"),
        (", written = true", "", 'name = "out"', "does not say whether it is written"),
        ("written = true", "written = false", 'name = "out"', "discards qualifiers"),
        ('"i64"', '"long"', 'name = "n"', "no type `long`"),
        ('"i64"', '"i64", divisor = 0', 'name = "n"', "`divisor` must be at least 1"),
        (', type = "i64"', "", 'name = "n"', "`type` is missing"),
        ('name = "n"', 'name = "x"', '"i64"', "two parameters"),
        ("core = 1", "core = 2", "entries", "one entry for core 0"),
        ("stack_bytes = 1024", "stack_bytes = 1000", "core = 1", "multiple of 16"),
        ("stack_offset = 0", "stack_offset = 393216", "core = 1", "this stack ends"),
        (
            "1024 },",
            '1024 },\n{ core = 0, symbol = "run", stack_offset = 512, stack_bytes = 512 },',
            "core = 0",
            "overlap",
        ),
        ('symbol = "run"', 'symbol = "walk"', "core = 1", "undeclared identifier 'walk'"),
        ("f32 *out, i64 n", "f16 *out, i64 n", 'name = "out"', "incompatible pointer types"),
        ("f32 *out, i64 n", "f32 *out, i32 n", 'name = "n"', "loses integer precision"),
        ("i64 n)", "i64 n, i64 m)", "core = 1", "too few arguments"),
        ("SE_EXP", "SE_EXPO", "SE_EXPO", "undeclared identifier 'MTIA_SE_EXPO"),
        ("  mtia_define_cb", "  static int calls; *out = calls++;\n  mtia_define_cb", "calls", "static storage"),
        ("  mtia_define_cb", "  f32 tanf(f32); *out = tanf(*x);\n  mtia_define_cb", "tanf", "needs tanf"),
        ("  mtia_define_cb", '  asm("nop");\n  mtia_define_cb', "nop", "inline assembly"),
        ("  mtia_define_cb", "  *out = mtia_math(exp, *x);\n  mtia_define_cb", "mtia_math", "needs expf"),
        ("enum {", "int größe;\nenum {", "größe", "`größe` is a variable of static"),
        ("enum {", "[[gnu::constructor]] void f() { mtia_drain(SE); }\nenum {", "constructor", "nothing runs before"),
        (
            "enum { BLOCK",
            'register i64 a asm("a0"); i64 f() { return a; }\nenum { BLOCK',
            "register",
            "name a register",
        ),
        ("local_bytes", 'machine = [{ key = "dpe.tiles", value = 1 }]\nlocal_bytes', "dpe.tiles", "mean `dpe.tile`"),
        ("  mtia_define_cb", "  *out = (long double)*x / n;\n  mtia_define_cb", "long double", "needs __divtf3"),
    ],
)
def test_a_mistake_gets_a_located_message(build_c, old, new, on_line_with, message):
    text = EXAMPLE.replace(old, new, 1)
    line = next(number for number, each in enumerate(text.splitlines(), 1) if on_line_with in each)
    with pytest.raises(MtiacError, match=rf"(?s)^\S*kernel\.c:{line}:[\d:]* error: .*{re.escape(message)}"):
        build_c(text)


def test_the_scalar_core_is_refused_vector_accesses(build_c):
    access = "  MTIA_VECTORS(8); mtia_store(f32x8, out, 8, (f32x8)1, true, n);\n"
    text = EXAMPLE.replace("core = 1", "core = 0").replace("  mtia_define_cb", f"{access}  mtia_define_cb")
    with pytest.raises(CompileError, match=r"error: the scalar core has no vector loads or stores\n.*mtia_store"):
        build_c(text)


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("latin-1", "\r")])
def test_a_file_as_an_editor_saves_it(clang, tmp_path, encoding, end):
    (tmp_path / "beside.h").write_text("#include <mtia.h>")
    (file := tmp_path / "k.c").write_text(EXAMPLE.replace("<mtia.h>", '"beside.h" // größe'), encoding, newline=end)
    kernel = CKernel(str(file), default_machine())
    assert kernel.metadata.kernel == "exp" and "@run(" in kernel.llvm and not kernel.warnings


def entry(build_c, before, body):
    head = EXAMPLE[: EXAMPLE.index("enum")]
    kernel = build_c(f"{head}{before}\nvoid run(i64 pe, const f32 *x, f32 *out, i64 n) {{ {body} }}")
    kernel[(1,)](np.ones(1, f32), out := np.zeros(1, f32), 1, tile_height=1, tile_width=1)
    return out[0]


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("static const int t[0] = {};", "const void *volatile p = t; *out = p ? 7 : 0;"),
        ('[[gnu::section(".bss"), gnu::used]] const int t[9] = {1, 7};', "*out = t[n];"),
        ('[[gnu::section(".fast"), gnu::noinline]] int f(int a) { return a + 6; }', "*out = f(n);"),
        ('[[gnu::noinline]] int f(int) asm("\\xe9"); int f(int a) { return a + 6; }', "*out = f(n);"),
    ],
)
def test_odd_symbols_and_sections_link(build_c, before, body):
    assert entry(build_c, before, body) == 7


def test_an_entry_with_no_code_traps_and_a_vast_table_is_refused(build_c):
    with pytest.raises(MtiacError, match="it is a trap"):
        entry(build_c, "", "__builtin_unreachable();")
    with pytest.raises(CompileError, match="its constants take 8,589,934,592 bytes") as refusal:
        entry(build_c, "const char t[1L << 33] = {};", "*out = ((const volatile char *)t)[n];")
    # The traceback holds LLVM's module, which the collector must not be left to free.
    assert next(each.locals["module"] for each in refusal.traceback if each.name == "_emit_object").closed


def test_the_elf_has_the_comments_assumptions_but_its_own_vectors(build_c):
    stated = 'machine = [{ key = "dpe.tile", value = 16 }, { key = "vector.register_bytes", value = 16 }]'
    elf = build_c(EXAMPLE.replace("local_bytes", f"{stated}\nlocal_bytes")).elf
    assumed = {each.key: each.value for each in metadata_in(elf).machine}
    assert (assumed["dpe.tile"], assumed["vector.register_bytes"], assumed["re.banks"]) == (16, 64, 8)


def test_without_clang_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.delenv("MTIAC_CLANG", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CompileError, match=r"(?s)no clang-22 or clang on the PATH.*apt install clang-22"):
        find_clang()
    old = tmp_path / "old-clang"
    old.write_text("#!/bin/sh\necho 14.0.6\n")
    old.chmod(0o755)
    monkeypatch.setenv("MTIAC_CLANG", str(old))
    with pytest.raises(CompileError, match=r"needs clang 22, and .*old-clang has version 14"):
        find_clang()


def test_emit_edit_compile_and_launch(clang, tmp_path):
    text = run(tmp_path, "compile", ROOT / "examples" / "vector_add.py", "--emit", "c").stdout
    (tmp_path / "edited.c").write_text(re.sub(r"(mtia_issue.*)SE_ADD", r"\1CHOSEN", text))
    run(tmp_path, "compile", "edited.c", "-D", "MTIA_CHOSEN=MTIA_SE_MUL", PATH="", MTIAC_CLANG=clang)
    for name, value in {"left": 3, "right": 5, "total": 0}.items():
        np.save(tmp_path / name, np.full(100, value, f32))
    run(tmp_path, "sim", "edited.elf", "--grid", "1", "left.npy", "right.npy", "total.npy", "100")
    assert (np.load(tmp_path / "total.npy") == 15).all()
    assert "--signature is for Python" in run(tmp_path, "compile", "edited.c", "--signature", "i32", status=2).stderr


def test_the_printed_header_stands_alone(clang, tmp_path):
    (tmp_path / "mtia.h").write_text(run(tmp_path, "compile", "--print-header").stdout)
    (tmp_path / "exp.c").write_text(EXAMPLE)
    flags = ["--target=riscv64", "-std=gnu23", "-fsyntax-only", "-Wall", "-Werror", "-I."]
    subprocess.run([clang, *flags, "exp.c"], cwd=tmp_path, check=True)


@pytest.fixture
def explicit(build_c):
    """Launches one of the kernels in check mode, on a few PEs."""

    def launch(name, *arguments):
        kernel = build_c((ROOT / "benchmarks" / "explicit" / f"{name}.c").read_text(encoding="utf-8"))
        kernel[(1,)](*arguments, check=True, tile_height=2, tile_width=3)

    return launch


@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (131, 400, 70), (40, 33, 600), (5, 7, 0)])
def test_explicit_matmul(explicit, m, n, k):
    rng = np.random.default_rng(0)
    a, b_turned = rng.integers(-2, 3, (m, k + 3)).astype(f16), rng.integers(-2, 3, (n, k + 1)).astype(f16)
    out = np.ones((m, n), f16)
    explicit("matmul", a, b_turned, out, m, n, k, k + 3, 1, 1, k + 1)
    np.testing.assert_array_equal(out, a[:, :k].astype(f32) @ b_turned[:, :k].T.astype(f32))


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (1000, 7), (70, 2001), (25, 20_000), (7, 70_001)])
def test_explicit_softmax(explicit, rows, width):
    x = 30 * np.random.default_rng(0).standard_normal((rows, width + 3), f32)
    out, weights = np.zeros_like(x), np.exp(x[:, :width].astype(float))
    explicit("softmax", x, out, rows, width + 3, width)
    np.testing.assert_allclose(out[:, :width], weights / weights.sum(1, keepdims=True), atol=1e-6)
    assert not out[:, width:].any()


@pytest.mark.parametrize(
    ("sizes", "width"), [([0, 2], 1), ([3, 0, 200, 1, 0, 0, 7] * 5, 33), ([9] * 8, 1100), ([4200], 4)]
)
def test_explicit_embedding_bag(explicit, sizes, width):
    rng = np.random.default_rng(0)
    table, offsets = rng.integers(-9, 9, (50, width)).astype(f16), np.cumsum([0, *sizes], dtype=np.int32)
    indices, out = rng.integers(0, 50, offsets[-1], np.int32), np.ones((len(sizes), width), f32)
    explicit("embedding_bag", table, indices, offsets, out, len(sizes), width)
    np.testing.assert_array_equal(out, [table[each].sum(0, f32) for each in np.split(indices, offsets[1:-1])])
