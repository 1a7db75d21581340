from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core
from mtiac.ir.attributes import attribute
from mtiac.ir.edit import keep_only
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import walk
from mtiac.passes.analysis.slices import backward_slice, core_slice
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.target.registers import CORE_NAMES


class SplitCores(Pass):
    """Makes a function for each core that has work, with its commands and the scalar code that they need.

    Before:
        func.func @add { scf.for { mtia.dma_in {core = 0}; mtia.push {core = 0}; mtia.binary; mtia.pop } }
    After:
        func.func @add.scalar_core { scf.for { mtia.dma_in; mtia.push } }
        func.func @add.vector_core { scf.for { mtia.binary; mtia.pop } }
    """

    def run(self, function: func.FuncOp) -> None:
        kernel = function.sym_name.value
        for core in Core:
            share = function.clone(ip=ir.InsertionPoint(function))
            kept = core_slice(share, core)
            if not kept and core is Core.SCALAR:
                share.erase()
                continue
            kept |= backward_slice(walk(share, mtia.BeginProgram))
            used = {op.cb for op in kept if isinstance(op, mtia.Slot | mtia.Advance)}
            keep_only(share, kept.union(op for op in walk(share, mtia.DefineCb) if op.cb in used))
            commands.use_one_core(share)
            share.sym_name = attribute(f"{kernel}.{CORE_NAMES[core]}")
            mtia.KERNEL.put(share, kernel)
            mtia.FUNCTION_CORE.put(share, core)
        function.erase()
