"""A program's place in the grid, loop ranges, and hints."""

from typing import Any, TypeVar

from mtiac.language.arithmetic import minimum
from mtiac.language.builder import builder, emit, require_option
from mtiac.language.debugging import device_assert
from mtiac.language.dtypes import int32
from mtiac.language.values import Operand, tensor
from mtiac.target.errors import CompileError

T = TypeVar("T")


def program_id(axis: int) -> tensor:
    require_option("axis", axis, (0, 1, 2))
    return emit("tt.get_program_id", [], int32, axis=int(axis))


def num_programs(axis: int) -> tensor:
    require_option("axis", axis, (0, 1, 2))
    return emit("tt.get_num_programs", [], int32, axis=int(axis))


def swizzle2d(i: Any, j: Any, size_i: Any, size_j: Any, size_g: Any) -> tuple[Any, Any]:
    """Renumber a row-major grid so that each band of `size_g` rows is walked column by column."""
    linear, per_band = i * size_j + j, size_g * size_j
    top, place = linear // per_band * size_g, linear % per_band
    height = minimum(size_i - top, size_g)
    return top + place % height, place // height


class Bounds:
    def __init__(self, arg1: Operand, arg2: Operand | None = None, step: Operand | None = None) -> None:
        self.start, self.end = (0, arg1) if arg2 is None else (arg1, arg2)
        self.step = 1 if step is None else step
        if isinstance(step, int) and step == 0:
            raise CompileError("a loop's step cannot be zero")


class static_range(Bounds):
    """A loop that is unrolled: its variable is a compile-time value."""


class range(Bounds):
    """Python's `range`, with hints for a GPU's pipeliner, which are dropped."""

    def __init__(
        self,
        arg1: Operand,
        arg2: Operand | None = None,
        step: Operand | None = None,
        num_stages: int | None = None,
        loop_unroll_factor: int | None = None,
        disallow_acc_multi_buffer: bool = False,
        flatten: bool = False,
        warp_specialize: bool = False,
        disable_licm: bool = False,
    ) -> None:
        super().__init__(arg1, arg2, step)


def condition(arg1: T, disable_licm: bool = False) -> T:
    return arg1


def _hinted(input: T, values: Any, scalar_rank: int = 0) -> T:
    values = values if isinstance(values, tuple) else (values,)
    if not all(isinstance(each, int) for each in values):
        raise CompileError("a hint's values must be compile-time integers")
    if isinstance(input, tensor) and len(values) != (len(input.shape) or scalar_rank):
        raise CompileError(f"a hint needs one value for each dimension of {input}, not {len(values)}")
    return input


def multiple_of(input: T, values: Any) -> T:
    return _hinted(input, values, scalar_rank=1)


def max_contiguous(input: T, values: Any) -> T:
    return _hinted(input, values)


def max_constancy(input: T, values: Any) -> T:
    return _hinted(input, values)


def assume(cond: Operand) -> None:
    pass


def expect_zero(x: T, mask: Operand) -> T:
    if builder().debug:
        device_assert(x == 0, "`expect_zero` found a lane that is not zero", mask)
    return x
