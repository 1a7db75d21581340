"""After every pass, the IR parses and verifies again, and still points into the kernel's source."""

import inspect
import itertools
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import mtiac
import mtiac.language as tl
from mtiac.cli.opt import opt
from mtiac.dialects import mlir_context
from mtiac.frontend.arguments import RuntimeValue
from mtiac.ir.locations import positions_of
from mtiac.ir.mlir import ir
from mtiac.ir.query import name_of, walk
from mtiac.passes.base import known_passes
from mtiac.passes.manager import Instruments
from mtiac.passes.options import Options
from mtiac.runtime.compiling.compiler import Compilation
from mtiac.target.machine import default_machine

BF16, F16, F32, I32 = (tl.pointer_type(each) for each in (tl.bfloat16, tl.float16, tl.float32, tl.int32))

# MLIR drops the location of a constant that it merges with another, and does not print an empty `scf.yield`.
UNLOCATED = ("builtin.module", "scf.yield")
CONSTANTS = ("arith.constant", "ub.poison", "llvm.mlir.constant", "llvm.mlir.poison", "llvm.freeze", "llvm.bitcast")

# A line that ends in `# stays` must still have an operation after every pass.


@mtiac.jit
def softmax(x: F32, gain: F32, out: F32, n: tl.int32):
    i, row = tl.arange(0, 1024), tl.program_id(0) * n
    live = i < n
    scores = tl.load(x + row + i, mask=live, other=-float("inf"))  # stays
    powers = tl.exp(scores - tl.max(scores, 0))  # stays
    gains = tl.load(gain + tl.program_id(0) % 2 * 1024 + i)  # stays
    tl.store(out + row + i, powers / tl.sum(powers, 0) * gains + 1, mask=i < n)  # stays


@mtiac.jit
def matmul(a: F16, b: F16, out: F32, m: tl.int32, k: tl.int32):
    i = tl.arange(0, 32)
    rows, total = (tl.program_id(0) * 32 + i[:, None]) % m, tl.zeros([32, 32], tl.float32)
    left = a + rows * k + i[None, :]
    for step in range(0, k, 32):
        total += tl.dot(tl.load(left), tl.load(b + (step + i[:, None]) * 32 + i[None, :]))  # stays
        left += 32
    tl.store(out + rows * 32 + i[None, :], total)  # stays


@mtiac.jit
def scatter(x: BF16, ids: I32, counts: I32, n: tl.int32):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    chosen = tl.load(ids + i * i % n) // n  # stays
    while tl.sum(chosen, 0) > 0:
        tl.atomic_add(counts + chosen, 1)  # stays
        chosen = chosen >> 1
    tl.store(x + chosen, tl.cumsum(tl.load(x + i), 0))  # stays


@mtiac.jit
def spilled(x: F32, square: F32, n: tl.int32):
    i, at = tl.arange(0, 131072), tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    for _ in range(n):
        tl.store(x + i + 1, tl.exp(tl.load(x + i)))  # stays
    tl.store(square + at, tl.dot(tl.load(square + at), tl.load(x + at)))  # stays


@mtiac.jit
def bag(table: F32, ids: I32, out: F32, n: tl.int64):
    i, total = tl.arange(0, 64), tl.zeros([64], tl.float32)
    for each in range(n + tl.load(ids + tl.program_id(0) // 256)):
        total += tl.load(table + tl.load(ids + each) * 64 + i)  # stays
    rows = tl.load(ids + tl.arange(0, 16))[:, None]
    tl.store(out + rows * 64 + i[None, :], tl.load(table + rows * 64 + i[None, :]) + total)  # stays


@mtiac.jit
def one_slot(x: F32):
    at = x + tl.program_id(0) * 65536 + tl.arange(0, 65536)
    row = tl.load(at)  # stays
    tl.store(at, row - tl.max(row, 0))  # stays


KERNELS = (softmax, matmul, scatter, spilled, bag, one_slot)
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """Each kernel's dumps, in order."""
    found = {}
    for kernel in KERNELS:
        folder = tmp_path_factory.mktemp(kernel.name)
        arguments = [RuntimeValue(x.type, alias_group=x.num if x.type.is_ptr() else None) for x in kernel.params]
        assert Compilation(kernel, arguments, Options(), default_machine(), Instruments(dump_dir=folder)).llvm
        found[kernel.name] = sorted(folder.iterdir())
    return found


def pass_of(dump):
    return dump.stem.partition("-")[2]


def test_the_kernels_give_work_to_every_pass_that_runs(dumps):
    pairs = [pair for files in dumps.values() for pair in itertools.pairwise(files)]
    listed = {name for name, each in known_passes().items() if not each.follows} - {"check-lowered"}  # which only looks
    # `lower.py` checks the same of a pass whose lit test is in Python. `align-dma` has work only on another chip.
    listed -= {each.stem for each in Path(__file__).parents[1].glob("lit/passes/*.py")} | {"align-dma"}
    ran = {pass_of(new) for _, new in pairs} & listed
    assert ran - {pass_of(new) for old, new in pairs if old.read_text() != new.read_text()} == set()


@each_kernel
def test_every_dump_parses_and_verifies_again(dumps, kernel):
    for dump in dumps[kernel.name]:
        result = CliRunner().invoke(opt, [str(dump)])
        assert result.exit_code == 0, f"{dump.name}: {result.output}"
        assert f"@{kernel.name}" in result.output


@each_kernel
def test_source_lines_survive_every_pass(dumps, kernel):
    source, first = inspect.getsourcelines(kernel.fn)
    own = range(first, first + len(source))
    staying = {number for number, line in zip(own, source, strict=True) if line.endswith("# stays\n")}
    for dump in dumps[kernel.name]:
        with mlir_context():
            module, seen = ir.Module.parse(dump.read_text()), set()
            for op in (op for op in walk(module.operation) if name_of(op) not in UNLOCATED + CONSTANTS):
                lines = {each.line for each in positions_of(op.location) if each.file == __file__}
                assert lines & set(own), f"{dump.name}: {name_of(op)} is at {op.location}"
                seen |= lines
        assert staying <= seen, dump.name


def test_every_dump_keeps_the_kernels_names(dumps):
    for dump in dumps["softmax"]:
        names = set(re.findall(r"%([a-z]+)\b", dump.read_text()))
        in_memory = int(dump.name[:3]) < next(n for n, x in enumerate(dumps["softmax"]) if "encode" in x.name)
        assert {"x", "gain", "out", "n", "row", "live", *["scores", "gains"] * in_memory} <= names, dump.name
