"""What a kernel is compiled for: a description of each argument."""

from dataclasses import dataclass

from mtiac.language.dtypes import dtype


@dataclass(frozen=True)
class RuntimeValue:
    """A scalar or pointer given at launch, and what is known of it."""

    type: dtype
    divisibility: int | None = None  # of the integer, or of the address in bytes
    equals: int | None = None
    alias_group: int | None = None  # pointers in different groups reach no common byte


@dataclass(frozen=True)
class HostDescriptor:
    """A tensor descriptor made on the host. Sizes and strides are `RuntimeValue`s, or plain integers to fix them."""

    base: RuntimeValue
    shape: tuple[RuntimeValue | int, ...]
    strides: tuple[RuntimeValue | int, ...]
    block_shape: tuple[int, ...]
    padding: str = "zero"
    round_f32_to_tf32: bool = False
