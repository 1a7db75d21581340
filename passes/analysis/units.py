"""Which operations the SE can do."""

from mtiac.dialects import mtia, tt
from mtiac.dialects.mtia import SeFunction
from mtiac.ir.mlir import arith, ir, math
from mtiac.ir.query import is_elementwise, ops_in, predicate_of
from mtiac.ir.types import element_of, is_bool, is_integer, is_tensor

# Smaller tensors of integers stay on the vector core: it is done with them before the SE could answer.
FEWEST_SE_LANES = 32
EXACT = 2**24  # FP32 holds every integer up to this

_TABLES = {
    math.ExpOp: SeFunction.EXP,
    math.Exp2Op: SeFunction.EXP2,
    math.LogOp: SeFunction.LOG,
    math.Log2Op: SeFunction.LOG2,
    math.RsqrtOp: SeFunction.RSQRT,
    math.SinOp: SeFunction.SIN,
    math.CosOp: SeFunction.COS,
    math.ErfOp: SeFunction.ERF,
    math.TanhOp: SeFunction.TANH,
}
_ARITHMETIC = {
    arith.AddFOp: SeFunction.ADD,
    arith.SubFOp: SeFunction.SUB,
    arith.MulFOp: SeFunction.MUL,
    arith.MinNumFOp: SeFunction.MIN,
    arith.MaxNumFOp: SeFunction.MAX,
    arith.NegFOp: SeFunction.NEG,
    arith.SelectOp: SeFunction.SELECT,
    math.AbsFOp: SeFunction.ABS,
    math.FmaOp: SeFunction.FMA,
    math.SqrtOp: SeFunction.SQRT,
}
# predicate: the SE's function, and whether it takes the operands in reverse
_COMPARISONS = {
    **dict.fromkeys(("oeq", "eq"), (SeFunction.EQ, False)),
    **dict.fromkeys(("une", "ne"), (SeFunction.NE, False)),
    **dict.fromkeys(("olt", "slt"), (SeFunction.LT, False)),
    **dict.fromkeys(("ole", "sle"), (SeFunction.LE, False)),
    **dict.fromkeys(("ogt", "sgt"), (SeFunction.LT, True)),
    **dict.fromkeys(("oge", "sge"), (SeFunction.LE, True)),
}
_LOGIC = {arith.AndIOp: SeFunction.MIN, arith.OrIOp: SeFunction.MAX, arith.XOrIOp: SeFunction.NE}

SeForm = tuple[SeFunction, list[ir.Value]]


def is_se_float(type_: ir.Type) -> bool:
    return isinstance(element_of(type_), ir.F16Type | ir.BF16Type | ir.F32Type)


def is_fp32(type_: ir.Type) -> bool:
    return isinstance(element_of(type_), ir.F32Type)


def is_table_function(op: ir.OpView) -> bool:
    """Whether only the SE can compute it: the cores have no code for these."""
    return (type(op) in _TABLES or type(op) is tt.Table) and is_se_float(op.result.type)


def is_widening(op: ir.OpView) -> bool:
    """Whether `op` is a conversion to FP32, which every SE command can do on the way in."""
    return _is_conversion(op) and is_fp32(op.result.type)


def _is_conversion(op: ir.OpView) -> bool:
    match op:
        case arith.ExtFOp() | arith.TruncFOp():
            takes = is_se_float(op.in_.type)
        case arith.SIToFPOp():  # the SE goes through FP32, which would round a wide integer twice
            takes = is_integer(op.in_.type, 8) or (is_integer(op.in_.type, 32) and is_fp32(op.result.type))
        case arith.UIToFPOp():
            takes = is_bool(op.in_.type)
        case arith.FPToSIOp():  # the SE saturates, where GPUs wrap
            return mtia.IN_RANGE.of(op)
        case _:
            return False
    return takes and is_se_float(op.result.type)


def is_integer_extreme(op: ir.OpView) -> bool:
    """Whether it is a minimum or a maximum that the SE can do as a comparison and a select."""
    return isinstance(op, arith.MinSIOp | arith.MaxSIOp) and is_integer(op.result.type, 8, 32)


def se_form(op: ir.OpView) -> SeForm | None:
    """The one SE function that does an elementwise operation, and its sources."""
    operands, kind = list(op.operands), type(op)
    if is_table_function(op):
        return _TABLES.get(kind) or SeFunction(op.symbol), operands
    if kind in _ARITHMETIC and is_se_float(op.result.type):
        return _ARITHMETIC[kind], operands
    if kind is arith.SelectOp and is_integer(op.result.type, 1, 8, 16, 32):  # it copies their bits
        return SeFunction.SELECT, operands
    if _is_conversion(op):
        return SeFunction.CONVERT, operands
    if kind in _LOGIC and is_bool(op.result.type):
        return _LOGIC[kind], operands
    if isinstance(op, arith.CmpFOp | arith.CmpIOp) and predicate_of(op) in _COMPARISONS:
        function, reverse = _COMPARISONS[predicate_of(op)]
        if is_se_float(op.lhs.type) or is_integer(op.lhs.type, 8, 32):
            return function, operands[::-1] if reverse else operands
    return None


def is_scalar_step(op: ir.OpView | None) -> bool:
    """Whether `op` is arithmetic on floating-point scalars, or a comparison of them, that the SE can do."""
    if op is None or not is_elementwise(op) or is_tensor(op.results[0]):
        return False
    if not (is_se_float(op.results[0].type) or isinstance(op, arith.CmpFOp)):
        return False
    return se_form(op) is not None or (isinstance(op, arith.DivFOp) and is_fp32(op.result.type))


def sure_se_form(op: ir.OpView) -> SeForm:
    """Likewise, of an operation that is known to have one."""
    form = se_form(op)
    assert form is not None, op
    return form


def sole_combiner(op: tt.Combining) -> ir.OpView | None:
    """The one operation that the region of a reduction or a scan applies to its two arguments, if that is all."""
    step, *rest = ops_in(op.combine)
    simple = len(rest) == 1 and len(op.outs) == 1 and set(step.operands) == set(op.combine.arguments)
    return step if simple and rest[0].values == [step.result] else None
