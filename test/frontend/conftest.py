"""Compiles small kernels, given as source, with our frontend and with Triton's."""

import textwrap

import pytest

from mtiac.dialects import mlir_context
from mtiac.frontend.arguments import RuntimeValue
from mtiac.frontend.kernel import build_module
from mtiac.ir.mlir import PassManager
from mtiac.language.dtypes import parse_type

OURS = """\
import mtiac.language as tl
from mtiac.language.aggregates import aggregate
from mtiac.language.functions import JitFunction as jit, constexpr_function
"""
THEIRS = """\
import triton.language as tl
from triton.language.core import _aggregate as aggregate
from triton import jit, constexpr_function
"""


class Kernels:
    def __init__(self, load_source):
        self._load_source = load_source

    def load(self, source, header=OURS):
        return self._load_source(header + textwrap.dedent(source))

    def load_with_triton(self, source):
        pytest.importorskip("triton", reason="it compares with real Triton")
        return self.load(source, THEIRS)

    @staticmethod
    def ours(function, *arguments, simplify=False, **options):
        """Verified IR, with locations. A string argument is a run-time value of that type."""
        arguments = [RuntimeValue(parse_type(each)) if isinstance(each, str) else each for each in arguments]
        with mlir_context():
            module = build_module(function, arguments, **options)
            module.operation.verify()
            if simplify:
                PassManager.parse("builtin.module(canonicalize,cse)").run(module.operation)
            return module.operation.get_asm(enable_debug_info=True, use_local_scope=True)

    @staticmethod
    def theirs(function, *types):
        from triton._C.libtriton import ir
        from triton.backends.compiler import GPUTarget
        from triton.compiler.compiler import ASTSource, make_backend

        target = GPUTarget("cuda", 90, 32)
        backend = make_backend(target)
        options, context = backend.parse_options({}), ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        source = ASTSource(function, dict(zip(function.arg_names, types, strict=True)))
        functions = backend.get_codegen_implementation(options)
        return str(source.make_ir(target, options, functions, backend.get_module_map(), context))


@pytest.fixture(scope="session")
def kernels(load_source):
    return Kernels(load_source)
