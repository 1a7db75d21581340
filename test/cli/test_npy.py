"""Whatever `np.save` writes reaches a kernel of `mtiac sim`, and is written back in the same form."""

import io
import stat

import ml_dtypes
import numpy as np
import pytest

from mtiac.cli.npy import NpyFile
from mtiac.target.errors import ArgumentError
from mtiac.target.metadata import Parameter

TYPES = {
    **{"i1": bool, "i8": "i1", "u8": "u1", "i16": ">i2", "u32": "u4", "i64": ">i8", "fp16": "f2", "fp32": ">f4"},
    **{"fp64": "f8", "bf16": ml_dtypes.bfloat16, "fp8e4nv": ml_dtypes.float8_e4m3fn, "fp8e5": ml_dtypes.float8_e5m2},
    **{"fp8e4b8": ml_dtypes.float8_e4m3fnuz, "fp8e5b16": ml_dtypes.float8_e5m2fnuz},
}
VALUES = np.arange(6).reshape(2, 3)


def saved(array, version=None):
    np.lib.format.write_array(stream := io.BytesIO(), array, version)
    return stream.getvalue()


@pytest.fixture
def read(tmp_path):
    def load(content, type_):
        (tmp_path / "x.npy").write_bytes(content)
        return NpyFile(str(tmp_path / "x.npy"), Parameter("x", f"*{type_}"))

    return load


@pytest.mark.parametrize("name", TYPES)
def test_every_type_and_layout(name, read):
    for values in (VALUES, np.asfortranarray(VALUES), np.array(3), np.zeros((0, 4))):
        for version in (None, (3, 0)):
            array = values.astype(TYPES[name])
            file = read(saved(array, version), name)
            assert file.array.dtype.isnative and file.array.tolist() == array.ravel("K").tolist()
            file.array[...] = 1
            assert file.content() == saved(np.ones_like(array), version)


def test_a_type_that_numpy_has_forgotten_or_swapped(read):
    array = VALUES.astype(ml_dtypes.bfloat16)
    swapped = saved(array.view("u2").astype(">u2")).replace(b">u2", b">V2")
    for content in (saved(np.load(io.BytesIO(saved(array)))), swapped):
        assert read(content, "bf16").array.tolist() == list(range(6))


@pytest.mark.parametrize(
    ("dtype", "wanted", "held"),
    [
        (ml_dtypes.bfloat16, "fp16", "bf16"),
        ("V2", "i16", "bf16"),
        ("f2", "bf16", "fp16"),
        (ml_dtypes.float8_e5m2, "fp8e4nv", "fp8e5"),
        (ml_dtypes.float8_e4m3fn, "fp8e5", "fp8e4nv or .*"),
        (ml_dtypes.float8_e4m3fn, "u8", "fp8e4nv or .*"),
        ("f8", "fp32", "fp64"),
        ("c8", "fp64", "elements of NumPy's type <c8"),
        ("i2,i2", "i32", "elements of NumPy's type .*f0.*"),
        (object, "i64", r"elements of NumPy's type \|O"),
    ],
)
def test_another_type_is_refused_by_name(dtype, wanted, held, read):
    with pytest.raises(ArgumentError, match=rf"`x` is in \S+, which holds {held}, and .* compiled for \*{wanted}"):
        read(saved(np.zeros(4, dtype)), wanted)


def test_a_file_that_is_cut_anywhere_is_refused(read):
    content = saved(VALUES)
    for length in range(len(content)):
        with pytest.raises(ArgumentError, match=r"cut short|cannot be read"):
            read(content[:length], "i64")


@pytest.mark.parametrize("shape", [b"(1.5,)", b"(-1,2)", b"('a',)", b"None  "])
def test_a_shape_that_is_none_is_refused(shape, read):
    with pytest.raises(ArgumentError, match="cannot be read"):
        read(saved(VALUES).replace(b"(2, 3)", shape), "i64")


def test_a_file_is_updated_in_place_with_its_permissions(mtiac, define, tmp_path):
    kernel = define("i = tl.arange(0, 4); tl.store(x + i, tl.load(x + i) + i)", "x")
    (tmp_path / "k.elf").write_bytes(kernel.warmup(np.zeros(4, "f4"), grid=(1,)).elf)
    np.save(file := tmp_path / "x.npy", np.ones((2, 2), ">f4", order="F"))
    file.chmod(0o640)
    mtiac("sim", "k.elf", "--grid", "1", "x.npy")
    assert np.load(file).tolist() == [[1, 3], [2, 4]] and stat.S_IMODE(file.stat().st_mode) == 0o640
