from mtiac.dialects import tt
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import LOOPS, ancestors, blocks_of, is_available, ops_in, walk
from mtiac.ir.types import is_float
from mtiac.passes.analysis.strides import is_integer_formula
from mtiac.passes.analysis.variation import QUOTIENTS, REMAINDERS
from mtiac.passes.base import Pass


class HoistIndices(Pass):
    """Takes out of a loop the indices and masks that its branches make alike each time, which MLIR's own pass leaves.

    After an early `return`, all the rest of a kernel is such a branch.

    Before:
        scf.for { scf.if %live { %triangle = arith.cmpi sgt, rows, columns; ... } }
    After:
        %triangle = arith.cmpi sgt, rows, columns
        scf.for { scf.if %live { ... } }
    """

    def run(self, function: func.FuncOp) -> None:
        for branch in walk(function, scf.IfOp):
            loops = [each for each in ancestors(branch) if isinstance(each, LOOPS)][::-1]
            for op in (op for block in blocks_of(branch) for op in ops_in(block) if loops and _is_harmless(op)):
                if (loop := next((x for x in loops if all(is_available(y, x) for y in op.operands)), None)) is not None:
                    op.move_before(loop)


def _is_harmless(op: ir.OpView) -> bool:
    if isinstance(op, tt.Rearrangement):
        return not is_float(op.out.type)
    if isinstance(op, QUOTIENTS + REMAINDERS) and not isinstance(op.rhs.owner, arith.ConstantOp):
        return False
    return len(op.results) == 1 and is_integer_formula(op)
