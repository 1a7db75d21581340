"""Atomic operations and barriers."""

from collections.abc import Callable

from mtiac.language.builder import builder, emit, require_option
from mtiac.language.casts import cast, constant
from mtiac.language.dtypes import get_int_dtype, int1, int64, pointer_type
from mtiac.language.memory import load, mask_for, require_pointer, store, values_for
from mtiac.language.narrow_floats import bits_of
from mtiac.language.reductions import any_lane
from mtiac.language.values import Operand, method, tensor
from mtiac.target.errors import CompileError

# Kernels cannot read a clock, so a timeout counts polls, each taken to last this long.
_NANOSECONDS_PER_POLL = 100


def debug_barrier() -> None:
    builder().operation("tt.barrier", [], [])


def _ordering(sem: str | None, scope: str | None, *allowed: str) -> str:
    """The memory ordering, by default the first that is allowed. Every scope is the whole device."""
    allowed = allowed or ("acq_rel", "acquire", "release", "relaxed")
    require_option("sem", sem, (None, "", *allowed))
    require_option("scope", scope, (None, "", "gpu", "cta", "sys"))
    return sem or allowed[0]


def _update(kind: str, pointer: tensor, values: tensor, mask: tensor, sem: str) -> tensor:
    operands = [pointer.to(pointer_type(values.dtype)), values, mask]
    return emit("tt.atomic_rmw", operands, values.type, kind=kind, sem=sem)


def _update_floats(kind: str, pointer: tensor, values: tensor, mask: tensor, sem: str) -> tensor:
    if kind == "add":
        return _update("fadd", pointer, values, mask, sem)
    on_bits = "f" + kind if kind in ("max", "min") else kind
    return _update(on_bits, pointer, bits_of(values), mask, sem).to(values.dtype, bitcast=True)


def read_modify_write(kind: str, pointer: tensor, val: Operand, mask: Operand | None, sem: str) -> tensor:
    values, live = values_for(pointer, val), mask_for(pointer, mask)
    if values.dtype.is_floating():
        return _update_floats(kind, pointer, values, live, sem)
    unsigned = kind in ("max", "min") and values.dtype.is_int_unsigned()
    return _update("u" + kind if unsigned else kind, pointer, values, live, sem)


def _atomic(name: str, kind: str) -> Callable[..., tensor]:
    def atomic(
        pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
    ) -> tensor:
        element = require_pointer(pointer, writable=True).dtype.element_ty
        narrowest = 16 if kind == "add" and element.is_floating() else 32
        if element.is_ptr() or element.primitive_bitwidth < narrowest:
            raise CompileError(f"`{name}` does not support {element}", hint="use a 32-bit or 64-bit type")
        return read_modify_write(kind, pointer, val, mask, _ordering(sem, scope))

    atomic.__name__ = atomic.__qualname__ = name
    return method(atomic)


atomic_add = _atomic("atomic_add", "add")
atomic_max = _atomic("atomic_max", "max")
atomic_min = _atomic("atomic_min", "min")
atomic_and = _atomic("atomic_and", "and")
atomic_or = _atomic("atomic_or", "or")
atomic_xor = _atomic("atomic_xor", "xor")
atomic_xchg = _atomic("atomic_xchg", "exch")


@method
def atomic_cas(pointer: tensor, cmp: Operand, val: Operand, sem: str | None = None, scope: str | None = None) -> tensor:
    element = require_pointer(pointer, writable=True).dtype.element_ty
    if element.primitive_bitwidth < 16:
        raise CompileError(f"`atomic_cas` does not support {element}", hint="use a type of 16, 32 or 64 bits")
    expected, new = (bits_of(values_for(pointer, each)) for each in (cmp, val))
    integers = pointer.to(pointer_type(get_int_dtype(element.primitive_bitwidth, signed=True)))
    old = emit("tt.atomic_cas", [integers, expected, new], new.type, sem=_ordering(sem, scope))
    return old.to(element, bitcast=True)


@method
def atomic_load(
    pointer: tensor, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    ordering = _ordering(sem, scope, "acquire", "relaxed")
    value = load(require_pointer(pointer), mask, volatile=True)
    if ordering == "acquire":
        debug_barrier()
    return value


@method
def atomic_store(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> None:
    ordering, element = _ordering(sem, scope, "release", "relaxed"), require_pointer(pointer, True).dtype.element_ty
    if element.primitive_bitwidth >= 16 and not element.is_ptr():  # an exchange, which check mode knows for an atomic
        read_modify_write("exch", pointer, val, mask, ordering)
    else:
        if ordering == "release":
            debug_barrier()
        store(pointer, val, mask)
    debug_barrier()  # others may be waiting for it, so it must not be held back


@method
def atomic_poll(
    pointer: tensor,
    expected_value: Operand,
    sem: str | None = None,
    scope: str | None = None,
    timeout_ns: Operand | None = None,
) -> tensor:
    """Wait until each lane has been seen to hold the value, or the time is up. Gives the lanes that were."""
    element = require_pointer(pointer).dtype.element_ty
    if not element.is_int() or element.int_bitwidth < 16:
        raise CompileError(f"`atomic_poll` is for integers of 16, 32 or 64 bits, not {element}")
    if isinstance(timeout_ns, int) and timeout_ns < 0:
        raise CompileError("`timeout_ns` cannot be negative")
    expected = values_for(pointer, expected_value)

    def waiting(state: tuple[tensor, tensor]) -> tensor:
        seen, time_left = state
        return any_lane(~seen) & (time_left >= 0)

    def poll(state: tuple[tensor, tensor]) -> tuple[tensor, tensor]:
        seen, time_left = state
        seen |= atomic_load(pointer, sem=sem, scope=scope) == expected
        return seen, time_left if timeout_ns is None else time_left - _NANOSECONDS_PER_POLL

    start = constant(False, pointer.type.with_element_ty(int1)), cast(0 if timeout_ns is None else timeout_ns, int64)
    return builder().repeat_while(start, waiting, poll)[0]
