"""Converts the units' element types to and from FP32."""

from mtiac.sim.native.language import Bytes, Single, View, inline, lanes, outline
from mtiac.sim.native.primitives import half_bits, half_of, single_bits, single_of, truncate
from mtiac.target.registers import Element


@outline
def widen(values: View[Single], data: Bytes, element: Element) -> None:
    """Reads as many elements as there are values."""
    bytes, halves, words = data.i8(), data.u16(), data.i32()
    match element:
        case Element.FP16:
            for i in lanes(len(values)):
                values[i] = half_of(halves[i])
        case Element.BF16:
            for i in lanes(len(values)):
                values[i] = single_of(halves[i] << 16)
        case Element.INT8:
            for i in lanes(len(values)):
                values[i] = bytes[i]
        case Element.INT32:
            for i in lanes(len(values)):
                values[i] = words[i]
        case _:
            values[:] = data.singles()[: len(values)]


@outline
def narrow(data: Bytes, element: Element, values: View[Single]) -> None:
    halves = data.u16()
    match element:
        case Element.FP16:
            for i in lanes(len(values)):
                halves[i] = half_bits(values[i])
        case Element.BF16:
            for i in lanes(len(values)):
                halves[i] = _bf16_bits(values[i])
        case Element.INT8:
            for i in lanes(len(values)):
                data[i] = truncate(min(max(values[i], -128), 127) if values[i] == values[i] else 0)
        case _:
            data.singles()[: len(values)] = values


@inline
def _bf16_bits(x: Single) -> int:
    bits = single_bits(x)
    return bits + 0x7FFF + (bits >> 16 & 1) >> 16 if x == x else bits >> 16 & 0x8000 | 0x7FC0
