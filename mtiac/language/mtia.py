"""`tl.mtia`: a PE's place in the grid, the reduction network, the core hint, and operations by name."""

from dataclasses import dataclass

from mtiac.language.arithmetic import maximum, promote
from mtiac.language.builder import builder, emit, require_option
from mtiac.language.casts import to_tensor
from mtiac.language.dtypes import float32, get_int_dtype, int32, int64
from mtiac.language.shapes import reshape
from mtiac.language.values import Operand, tensor
from mtiac.target.errors import CompileError

__all__ = ["elementwise", "get_pe_grid_size", "get_pe_id", "on_core", "re_reduce"]

DIRECTIONS = ("down", "right")  # along axis 0, and along axis 1


def get_pe_grid_size(axis: int) -> tensor:
    """The rows (axis 0) or the columns (axis 1) of PEs in the launch."""
    require_option("axis", axis, (0, 1))
    return emit("mtia.launch_value", [], int64, slot="pe_columns" if axis else "pe_rows").to(int32)


def get_pe_id(axis: int) -> tensor:
    """This PE's row (axis 0) or column (axis 1), counted within the launch's tile."""
    require_option("axis", axis, (0, 1))
    number, columns = emit("mtia.pe_id", [], int64).to(int32), get_pe_grid_size(1)
    columns = maximum(columns, 1)  # spares the division its guard against zero
    return number % columns if axis else number // columns


def is_last(direction: str) -> tensor:
    axis = DIRECTIONS.index(direction)
    return get_pe_id(axis) == get_pe_grid_size(axis) - 1


def re_reduce(x: Operand, direction: str) -> tensor:
    """The sum of `x` over this PE and those before it in its row or column, in 32 bits."""
    require_option("direction", direction, DIRECTIONS)
    x = to_tensor(x)
    if x.dtype.is_ptr() or x.dtype.primitive_bitwidth > 32:
        message = f"the reduction network adds numbers of at most 32 bits, not {x.dtype}"
        raise CompileError(message, hint="convert with `.to(tl.float32)` or `.to(tl.int32)`")
    wide = x.to(float32 if x.dtype.is_floating() else get_int_dtype(32, x.dtype.is_int_signed()))
    return reshape(emit("tt.re_reduce", [reshape(wide, x.shape or 1)], direction=direction), x.shape)


def elementwise(name: str, *operands: Operand) -> tensor:
    """An elementwise operation of the `tt` dialect by its name, so that a new one can be tried without a builtin."""
    if not operands:
        raise CompileError("`elementwise` takes an operation's name, and then its operands")
    return builder().elementwise(name, promote(*operands))


@dataclass(frozen=True)
class on_core:
    """In a `with` statement, asks that the scalar core (0) or the vector core (1) issue the region's commands."""

    core: int

    _must_use_result = "write `with tl.mtia.on_core(...):`"

    def __post_init__(self) -> None:
        require_option("core", self.core, (0, 1))
