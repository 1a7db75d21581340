"""The MTIA extensions at the top level of the language. The rest are in `tl.mtia`, and keywords of loads and stores."""

from collections.abc import Sequence
from typing import Any

from mtiac.language.builder import builder, emit, require_option
from mtiac.language.casts import cast, require_tensor, to_tensor, type_of
from mtiac.language.dtypes import block_type, int64, require_shape
from mtiac.language.memory import load
from mtiac.language.mtia import DIRECTIONS
from mtiac.language.shapes import item
from mtiac.language.values import Operand, tensor
from mtiac.target.errors import CompileError


def consume(
    pointer: Any, mask: Operand | None = None, boundary_check: Sequence[int] | int | None = (), *, direction: str
) -> None:
    """Take part in the other PEs' broadcast load, without using the data."""
    require_option("direction", direction, DIRECTIONS)
    load(pointer, mask, boundary_check=boundary_check, direction=direction)


def pe_runtime_barrier() -> None:
    """Wait for every PE of the launch. What any of them stored before it, all can load after it."""
    builder().operation("tt.barrier", [], [], all_pes=True)


def copy(x: Operand) -> tensor:
    """The same values in a buffer of their own. A scalar has no buffer."""
    x = to_tensor(x)
    return emit("tt.copy", [x]) if x.shape else x


def extract_slice(x: tensor, offsets: Any, sizes: Any) -> tensor:
    """The block of shape `sizes` that starts at `offsets` in `x`."""
    offsets, sizes = (each if isinstance(each, tuple) else (each,) for each in (offsets, sizes))
    if not (require_tensor(x).shape and len(x.shape) == len(offsets) == len(sizes)):
        raise CompileError(f"`extract_slice` needs a block, and an offset and a size for each dimension of {x}")
    sizes = require_shape(sizes)
    starts = [_start(axis, *each) for axis, each in enumerate(zip(offsets, sizes, x.shape, strict=True))]
    return emit("tt.extract_slice", [x, *starts], block_type(x.dtype, sizes))


def _start(axis: int, offset: Operand, size: int, whole: int) -> tensor:
    """The offset as an int64, checked now if it is a constant and otherwise when the kernel runs."""
    if not type_of(offset).is_int():
        raise CompileError(f"the offsets of `extract_slice` must be integers, not {type_of(offset)}")
    if size > whole:
        raise CompileError(f"`extract_slice` cannot take {size} lanes of the {whole} along axis {axis}")
    rule = f"the offset of `extract_slice` along axis {axis} must be from 0 to {whole - size}"
    if not isinstance(offset, tensor):
        if not 0 <= offset <= whole - size:
            raise CompileError(f"{rule}, not {offset}")
        return cast(offset, int64)
    start = item(offset).to(int64)
    builder().operation("tt.assert", [(start >= 0) & (start <= whole - size)], [], message=rule)
    return start
