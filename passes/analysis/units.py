"""Which operations the SE can do."""

from mtiac.dialects.build import element_of
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, body_of, is_bool, ops_in, predicate_of

_TABLES = {f"math.{name}": name for name in ("exp", "exp2", "log", "log2", "rsqrt", "sin", "cos", "erf", "tanh")}
_ARITHMETIC = {
    "arith.addf": "add",
    "arith.subf": "sub",
    "arith.mulf": "mul",
    "arith.minnumf": "min",
    "arith.maxnumf": "max",
    "arith.negf": "neg",
    "arith.select": "select",
    "math.absf": "abs",
    "math.fma": "fma",
    "math.sqrt": "sqrt",
}
# predicate: the SE's function, and whether it takes the operands in reverse
_COMPARISONS = {
    **dict.fromkeys(("oeq", "eq"), ("eq", False)),
    **dict.fromkeys(("une", "ne"), ("ne", False)),
    **dict.fromkeys(("olt", "slt"), ("lt", False)),
    **dict.fromkeys(("ole", "sle"), ("le", False)),
    **dict.fromkeys(("ogt", "sgt"), ("lt", True)),
    **dict.fromkeys(("oge", "sge"), ("le", True)),
}
_LOGIC = {"arith.andi": "min", "arith.ori": "max", "arith.xori": "ne"}


def is_se_float(type_: ir.Type) -> bool:
    return isinstance(element_of(type_), ir.F16Type | ir.BF16Type | ir.F32Type)


def _is_integer(type_: ir.Type, *widths: int) -> bool:
    element = element_of(type_)
    return isinstance(element, ir.IntegerType) and element.width in widths


def is_table_function(op: ir.Operation) -> bool:
    """Whether only the SE can compute it: the cores have no code for these."""
    return (op.name in _TABLES or op.name == "tt.extern_elementwise") and is_se_float(op.result.type)


def is_widening(op: ir.Operation | None) -> bool:
    """Whether `op` is a conversion to FP32, which every SE command can do on the way in."""
    return op is not None and _is_conversion(op) and isinstance(element_of(op.result.type), ir.F32Type)


def _is_conversion(op: ir.Operation) -> bool:
    if op.name not in ("arith.extf", "arith.truncf", "arith.sitofp", "arith.uitofp") or not is_se_float(op.result.type):
        return False
    source = op.operands[0].type
    if op.name == "arith.sitofp":  # the SE goes through FP32, which would round a wide integer twice
        return _is_integer(source, 8) or (
            _is_integer(source, 32) and isinstance(element_of(op.result.type), ir.F32Type)
        )
    return is_bool(source) if op.name == "arith.uitofp" else is_se_float(source)


def se_form(op: ir.Operation) -> tuple[str, list[ir.Value]] | None:
    """The one SE function that does an elementwise operation, and its sources."""
    operands, name = list(op.operands), op.name
    if is_table_function(op):
        return _TABLES.get(name) or attribute_of(op, "symbol"), operands
    if name in _ARITHMETIC and is_se_float(op.result.type):
        return _ARITHMETIC[name], operands
    if _is_conversion(op):
        return "convert", operands
    if name in _LOGIC and is_bool(op.result.type):
        return _LOGIC[name], operands
    if name in ("arith.cmpf", "arith.cmpi") and predicate_of(op) in _COMPARISONS:
        function, reverse = _COMPARISONS[predicate_of(op)]
        if is_se_float(operands[0].type) or _is_integer(operands[0].type, 8, 32):
            return function, operands[::-1] if reverse else operands
    return None


def sure_se_form(op: ir.Operation) -> tuple[str, list[ir.Value]]:
    """Likewise, of an operation that is known to have one."""
    form = se_form(op)
    assert form is not None, op.name
    return form


def sole_combiner(op: ir.Operation) -> ir.Operation | None:
    """The one operation that the region of a reduction or a scan applies to its two arguments, if that is all."""
    body = body_of(op)
    step, *rest = ops_in(body)
    simple = len(rest) == 1 and len(op.results) == 1 and set(step.operands) == set(body.arguments)
    return step if simple and rest[0].operands[0] == step.result else None
