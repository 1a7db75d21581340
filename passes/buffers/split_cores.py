from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.cores import use_one_core
from mtiac.dialects.edit import keep_only
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, walk
from mtiac.passes.analysis.slices import backward_slice, core_slices
from mtiac.passes.base import Pass
from mtiac.target.registers import CORE_NAMES, SCALAR_CORE


@dataclass(frozen=True)
class SplitCores(Pass):
    """Makes a function for each core that has work, with its commands and the scalar code that they need.

    Before:
        func.func @add { scf.for { mtia.dma_in {core = 0}; mtia.push {core = 0}; mtia.binary; mtia.pop } }
    After:
        func.func @add.scalar_core { scf.for { mtia.dma_in; mtia.push } }
        func.func @add.vector_core { scf.for { mtia.binary; mtia.pop } }
    """

    def run(self, function: ir.Operation) -> None:
        kernel = attribute_of(function, "sym_name")
        for core, suffix in enumerate(CORE_NAMES):
            share = function.clone(ip=ir.InsertionPoint(function)).operation
            kept = core_slices(share)[core]
            if not kept and core == SCALAR_CORE:
                share.erase()
                continue
            kept |= backward_slice(walk(share, "mtia.begin_program"))
            used = {attribute_of(op, "cb") for op in kept}
            keep_only(share, kept.union(op for op in walk(share, "mtia.define_cb") if attribute_of(op, "cb") in used))
            use_one_core(share)
            for name, value in {"sym_name": f"{kernel}.{suffix}", "mtia.kernel": kernel, "mtia.core": core}.items():
                share.attributes[name] = build.attribute(value)
        function.erase()
