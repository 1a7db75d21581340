"""What the passes and the launcher rely on: arguments, locations, staleness and the verifiers."""

import re
import subprocess
import sys
from typing import NamedTuple

import pytest

import mtiac.language as tl
from mtiac.dialects import mlir_context
from mtiac.frontend.arguments import HostDescriptor, RuntimeValue
from mtiac.ir.mlir import ir
from mtiac.target.errors import CompileError

POINTER, INTEGER = RuntimeValue(tl.pointer_type(tl.float16), 16, alias_group=0), RuntimeValue(tl.int32)


class Sizes(NamedTuple):
    rows: object
    block: object


def test_arguments_are_flattened_with_their_facts(kernels):
    source = """
        @jit
        def kernel(desc, sizes, nothing, p):
            tl.store(p + tl.arange(0, sizes.block), desc.load([sizes.rows]))
    """
    constant = RuntimeValue(tl.pointer_type(tl.int8, const=True))
    descriptor = HostDescriptor(constant, (INTEGER,), (1,), (16,))
    text = kernels.ours(kernels.load(source).kernel, descriptor, Sizes(INTEGER, 16), None, POINTER)
    found = re.findall(r'tt.name = "(.*?)", tt.type = "(.*?)"', text)
    assert found == [("desc", "*ki8"), ("desc.shape.0", "i32"), ("sizes.rows", "i32"), ("p", "*fp16")]
    assert '{tt.alias_group = 0 : i64, tt.divisibility = 16 : i64, tt.name = "p"' in text


@pytest.mark.parametrize("body", ["tl.arange(0, n)", "for _ in range(4): n += 1"])
def test_an_argument_of_one_is_a_constexpr_if_the_kernel_allows(kernels, body):
    kernel = kernels.load(f"@jit\ndef kernel(n):\n    {body}\n").kernel
    assert "tt.equals = 1" in kernels.ours(kernel, RuntimeValue(tl.int32, equals=1))


NESTED = """
class Holder:
    @jit
    def inner(p, x):
        "π"; tl.store(p, tl.sum(x))

inner = Holder.inner

@jit
def kernel(p):
    inner(p, tl.arange(0, 4))
"""


def test_locations_lead_from_the_callee_to_the_kernel(kernels):
    text = re.sub(r'"[^"]*\.py"', "", kernels.ours(kernels.load(NESTED).kernel, "*i32"))
    assert re.search(r"tt.make_range.* loc\(:14:14\)", text)
    assert re.search(r"arith.addi.* loc\(callsite\(:8:26 at :14:5\)\)", text)
    assert "unknown" not in re.sub(r"(\^bb|func\.func).*", "", text)


def test_errors_show_the_callee_and_the_call(kernels):
    with pytest.raises(CompileError, match="expected a pointer") as caught:
        kernels.ours(kernels.load(NESTED).kernel, "i32")
    assert [(each.line, each.column) for each in caught.value.positions] == [(8, 14), (14, 5)]


def test_assertions_are_only_for_debugging(kernels):
    kernel = kernels.load("@jit\ndef kernel(n):\n    assert n > 0, 'empty'\n").kernel
    assert "tt.assert" not in kernels.ours(kernel, "i32")
    assert 'message = "empty"' in kernels.ours(kernel, "i32", debug=True)


def test_an_early_return_is_one_plain_branch(kernels):
    kernel = kernels.load("@jit\ndef kernel(p, n):\n    if n < 0:\n        return\n    tl.store(p + n, 1)\n").kernel
    text = kernels.ours(kernel, "*i32", "i32", simplify=True)
    assert text.count("scf.if") == 1 and "scf.yield" not in text and "else" not in text


@pytest.mark.parametrize("operands", ["[n, 2]", "[2, n]"])
def test_a_builtin_that_emits_a_number_gets_a_located_error(kernels, operands):
    source = f"""
        from mtiac.language.builder import emit

        @jit
        def kernel(n):
            emit("arith.addi", {operands})
    """
    with pytest.raises(CompileError, match=r"operands of arith\.addi must be tensors, not 2") as caught:
        kernels.ours(kernels.load(source).kernel, "i32")
    assert "emit(" in caught.value.positions[0].excerpt()[0]


def test_importing_the_language_does_not_load_mlir():
    check = "import sys, mtiac.language; sys.exit('torch_mlir' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


VALUES = {"v": "tensor<4xi32>", "m": "tensor<4x4xf16>", "p": "!tt.ptr<f32>", "f": "f32", "b": "i1"}
REGION = '({^bb0(%x: i32, %y: i32): "tt.reduce_return"(%f) {operandSegmentSizes = ONE} : (f32) -> ()})'
MALFORMED = [
    ("make_range", "", "{start = 0, end = 8}", "tensor<4xi32>", "needs types tensor<8xi32>"),
    ("get_program_id", "", "{axis = 3}", "i32", "needs an axis below 3"),
    ("splat", "f", "", "tensor<4xi32>", "needs types i32"),
    ("expand_dims", "v", "{axis = 0}", "tensor<4x1xi32>", "tensor<1x4xi32>"),
    ("broadcast", "v", "", "tensor<8xi32>", "only repeats dimensions of size one"),
    ("reshape", "v", "", "tensor<4x2xi32>", "keeps the number of elements"),
    ("trans", "m", "{order = array<i64: 0, 0>}", "tensor<4x4xf16>", "needs a permutation"),
    ("addptr", "p v", "", "!tt.ptr<f32>", "needs types !tt.ptr<f32>, i32"),
    ("addptr", "p b", "", "!tt.ptr<f32>", "needs integer offsets"),
    ("load", "p b f", "", "i32", "needs types !tt.ptr<f32>, i1, f32, f32"),
    ("store", "f f b", "", "()", "needs pointers"),
    ("atomic_rmw", "p f b", '{kind = "mul", sem = "relaxed"}', "f32", "needs `kind` to be one of"),
    ("dot", "m m m", '{precision = "ieee"}', "tensor<4x4xf16>", "cannot sum products of f16 in f16"),
    ("gather", "m v", "{axis = 0}", "tensor<4xf16>", "differ only along its axis"),
    ("reduce", "v", REGION + "{axis = 0, operandSegmentSizes = ONE, resultSegmentSizes = ONE}", "i32", "a region"),
    ("load", "p b f", '{direction = "up"}', "f32", "needs `direction` to be one of down, right"),
    ("extract_slice", "v", "", "tensor<2xi32>", "needs types tensor<4xi32>, i64"),
    ("extract_slice", "v", "", "tensor<8xi32>", "needs a result that fits"),
    ("copy", "f", "", "f32", "needs a tensor"),
    ("re_reduce", "v", '{direction = "up"}', "tensor<4xi32>", "needs `direction` to be one of"),
    ("re_reduce", "m", '{direction = "down"}', "tensor<4x4xf16>", "sums f32 or i32"),
    ("pid_mapping", "", '({"tt.pid_mapping_return"(%f) : (f32) -> ()})', "()", "takes four i64"),
]


@pytest.mark.parametrize(("name", "operands", "rest", "result", "complaint"), MALFORMED)
def test_verifiers(name, operands, rest, result, complaint):
    names, types = (", ".join(map(spell, operands.split())) for spell in ("%{}".format, VALUES.get))
    parameters = ", ".join(f"%{value}: {type_}" for value, type_ in VALUES.items())
    text = f'func.func @f({parameters}) {{ "tt.{name}"({names}) {rest} : ({types}) -> {result}\n return }}'
    with mlir_context(), pytest.raises(ir.MLIRError, match=re.escape(complaint)):
        ir.Module.parse(text.replace("ONE", "array<i32: 1, 0, 0, 0, 0, 0>"))
