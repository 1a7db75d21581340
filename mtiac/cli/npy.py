"""The .npy files of `mtiac sim`.

NumPy's own reader will not do: it forgets which of ml_dtypes' types a file has, and fails on `float8_e5m2`.
"""

import ast
from typing import Any

import numpy as np

from mtiac.language.dtypes import parse_type
from mtiac.runtime.arguments.arrays import ELEMENTS, numpy_type_of
from mtiac.target.errors import ArgumentError
from mtiac.target.metadata import Parameter

_LONGEST_HEADER = 10_000  # as in NumPy


class NpyFile:
    """A kernel sees the elements in the order in which the file has them, whether that is C's or Fortran's."""

    def __init__(self, file: str, parameter: Parameter) -> None:
        try:
            with open(file, "rb") as stream:
                major, minor = np.lib.format.read_magic(stream)
                length = stream.read(2 if major == 1 else 4)
                text = stream.read(min(int.from_bytes(length, "little"), _LONGEST_HEADER))
                header, data = ast.literal_eval(text.decode().strip()), stream.read()
            description, count = header["descr"], np.broadcast_to(np.uint8(0), header["shape"]).size
        except Exception as error:  # a damaged header raises whatever Python's parser does
            reason = error.strerror if isinstance(error, OSError) else "it does not begin as np.save's files do"
            raise ArgumentError(
                parameter.name, f"must be a .npy file, and {file} cannot be read as one: {reason}"
            ) from None
        dtype = _type_for(parameter, description, file)
        if len(data) < (size := count * dtype.itemsize):
            raise ArgumentError(
                parameter.name, f"is in {file}, which is cut short: it has {len(data):,} of {size:,} bytes"
            )
        self._before, self._after = np.lib.format.magic(major, minor) + length + text, data[size:]
        self._bits = np.dtype(f"{'>' if description[0] == '>' else '<'}u{dtype.itemsize}")
        self.array = np.frombuffer(data, self._bits, count).astype(f"u{dtype.itemsize}").view(dtype)

    def content(self) -> bytes:
        """The file as it was, but for the array's values."""
        return self._before + self.array.view(f"u{self.array.itemsize}").astype(self._bits).tobytes() + self._after


def _type_for(parameter: Parameter, description: Any, file: str) -> np.dtype[Any]:
    """The parameter's type of element, if that is how the file may describe it."""
    types = {each: np.dtype(kind) for each in ELEMENTS.values() if (kind := numpy_type_of(each))}
    fitting = {element: dtype for element, dtype in types.items() if _describes(description, dtype)}
    if (wanted := parse_type(parameter.type).element_ty) in fitting:
        return fitting[wanted]
    held = " or ".join(each.signature for each in fitting) or f"elements of NumPy's type {description}"
    raise ArgumentError(
        parameter.name, f"is in {file}, which holds {held}, and the kernel was compiled for {parameter.type}"
    )


def _describes(description: Any, dtype: np.dtype[Any]) -> bool:
    """NumPy saves a type of ml_dtypes as so many bytes, and as plain bytes once it has been through `np.load`."""
    is_added = dtype.type.__module__ != "numpy"
    return description in [*(order + dtype.str[1:] for order in "<>|="), *[f"|V{dtype.itemsize}"] * is_added]
