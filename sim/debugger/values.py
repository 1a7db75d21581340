"""Reads the words of a command, and writes numbers."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

TYPES: dict[str, np.dtype[Any]] = {
    **{f"{kind}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"fp{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
}
_MOST_IN_A_ROW = 16
_ROW_BYTES = 32


class Mistake(Exception):
    """A command cannot be carried out. The session says why, and goes on."""


def number(word: str, what: str, least: int = 0, most: int = 2**64 - 1) -> int:
    try:
        value = int(word, 0)
    except ValueError:
        raise Mistake(f"{what} must be a whole number, not '{word}'") from None
    if not least <= value <= most:
        raise Mistake(f"{what} must be at least {least}" if value < least else f"{what} must be at most {most}")
    return value


def type_named(word: str) -> np.dtype[Any]:
    if word not in TYPES:
        raise Mistake(f"there is no type '{word}'; use one of {', '.join(TYPES)}")
    return TYPES[word]


def address(value: int) -> str:
    return f"{value % 2**64:#x}"


def elements(data: bytes, dtype: np.dtype[Any]) -> Iterator[tuple[int, str]]:
    """Rows of values, each with the offset of its first byte. Unsigned types are in hexadecimal."""
    values = np.frombuffer(data, dtype)
    texts = [f"{value:0{2 * dtype.itemsize}x}" if dtype.kind == "u" else str(value) for value in values]
    width, count = max(map(len, texts)), min(_ROW_BYTES // dtype.itemsize, _MOST_IN_A_ROW)
    for first in range(0, len(texts), count):
        yield first * dtype.itemsize, " ".join(text.rjust(width) for text in texts[first : first + count])
