"""`lower.py FILE PASS [KEY=VALUE...]` prints every kernel of FILE as it is after PASS, tidied by `canonicalize`.

Kernels give their types as annotations, and no two of their pointers overlap. Unlike `mtiac compile`, this takes all
the cases of a test through one process.
"""

import runpy
import sys

from mtiac.dialects import mlir_context
from mtiac.frontend.arguments import RuntimeValue
from mtiac.frontend.kernel import build_module
from mtiac.ir.locations import positions_of
from mtiac.ir.mlir import ir
from mtiac.ir.query import name_of, walk
from mtiac.ir.text import text_of
from mtiac.language.functions import JitFunction
from mtiac.passes.base import step_name
from mtiac.passes.manager import Instruments, run_passes
from mtiac.passes.options import Options
from mtiac.passes.pipeline import CLEAN, to_mtia
from mtiac.target.machine import default_machine

UNLOCATED = ("builtin.module", "scf.yield", "arith.constant", "ub.poison")

path, last, *settings = sys.argv[1:]
# Few cases ask for their program's id, so hoisting would part all their loads from their stores.
options = Options.parse({"hoist_loads": False} | dict(each.split("=") for each in settings))
steps = to_mtia(options, default_machine())
steps = steps[: [step_name(step) for step in steps].index(last) + 1]

for kernel in runpy.run_path(path).values():
    if isinstance(kernel, JitFunction) and all(each.type for each in kernel.params):
        arguments = [
            RuntimeValue(each.type, alias_group=each.num if each.type.is_ptr() else None) for each in kernel.params
        ]
        with mlir_context():
            module = build_module(kernel, arguments, debug=True)
            run_passes(module, [*steps, *CLEAN], Instruments(verify=True))
            print(text_of(module))
            # The dump parses again, and all of it still points into the kernel's source.
            for op in walk(ir.Module.parse(text_of(module, locations=True)).operation):
                assert name_of(op) in UNLOCATED or path in [x.file for x in positions_of(op.location)], op.location
