"""Integers as memory holds them."""

from mtiac.sim.native.language import Bytes, View, inline, lanes, outline


def wrap(value: int) -> int:
    """The low 64 bits, signed. It is for ordinary Python; the subset's integers wrap by themselves."""
    return (value + 2**63) % 2**64 - 2**63


@inline
def signed(value: int, size: int) -> int:
    """The low `size` bytes."""
    return value << 64 - 8 * size >> 64 - 8 * size


@inline
def low_bytes(value: int, size: int) -> int:
    return value & ~(-2 << 8 * size - 1)


def read_word(data: Bytes) -> int:
    """One, two, four or eight bytes, unsigned."""
    match len(data):
        case 1:
            return data[0]
        case 2:
            return data.u16()[0]
        case 4:
            return data.u32()[0]
    return data.ints()[0]


def write_word(data: Bytes, value: int) -> None:
    match len(data):
        case 1:
            data[0] = value
        case 2:
            data.u16()[0] = value
        case 4:
            data.u32()[0] = value
        case _:
            data.ints()[0] = value


@inline
def copy(target: Bytes, source: Bytes) -> None:
    """Quicker than a slice's assignment for one element."""
    if len(target) == 4:
        target.u32()[0] = source.u32()[0]
    elif len(target) == 2:
        target.u16()[0] = source.u16()[0]
    else:
        target[:] = source


@outline
def fill(data: Bytes, size: int, value: int) -> None:
    """With elements of one, two or four bytes."""
    halves, words = data.u16(), data.u32()
    if size == 1:
        for i in lanes(len(data)):
            data[i] = value
    elif size == 2:
        for i in lanes(len(halves)):
            halves[i] = value
    else:
        for i in lanes(len(words)):
            words[i] = value


@outline
def unpack(values: View[int], data: Bytes, size: int, is_signed: bool) -> None:
    """Reads as many elements as there are values."""
    bytes, halves, words, unused = data.u8(), data.u16(), data.u32(), 64 - 8 * size if is_signed else 0
    if size == 1:
        for i in lanes(len(values)):
            values[i] = bytes[i] << unused >> unused
    elif size == 2:
        for i in lanes(len(values)):
            values[i] = halves[i] << unused >> unused
    elif size == 4:
        for i in lanes(len(values)):
            values[i] = words[i] << unused >> unused
    else:
        values[:] = data.ints()[: len(values)]


@outline
def pack(data: Bytes, size: int, values: View[int]) -> None:
    halves, words = data.u16(), data.u32()
    if size == 1:
        for i in lanes(len(values)):
            data[i] = values[i]
    elif size == 2:
        for i in lanes(len(values)):
            halves[i] = values[i]
    elif size == 4:
        for i in lanes(len(values)):
            words[i] = values[i]
    else:
        data.ints()[: len(values)] = values
