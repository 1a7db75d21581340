"""`ctypes.Structure` arguments."""

import ctypes
from ctypes import POINTER, c_float, c_int32, c_int64, c_void_p

import numpy as np
import pytest

import mtiac


def structure(base=ctypes.Structure, **fields):
    return type("Fields", (base,), {"_fields_": list(fields.items())})


Layout = structure(sizes=c_int32 * 2, strides=c_int64 * 2)
View = structure(data=POINTER(c_float), layout=Layout)
COPY = """
at = pid * source.layout.strides[0] + i * source.layout.strides[1]
live = i < source.layout.sizes[1]
tl.store(target.data + pid * target.layout.strides[0] + i, tl.load(source.data + at, mask=live), mask=live)
"""


def view_of(array):
    layout = Layout(array.shape, tuple(each // 4 for each in array.strides))
    return View(ctypes.cast(mtiac.register(array), POINTER(c_float)), layout)


def test_nested_structures_describe_tensors(launch):
    source, target = np.arange(60, dtype=np.float32).reshape(10, 6).T[::-1], np.zeros((6, 10), np.float32)
    run = launch(COPY, options={"dram": ["source.data"]}, source=view_of(source), target=view_of(target))
    np.testing.assert_array_equal(target, source)
    assert run.report.bytes["dram"] > 0


def test_a_torch_tensor_needs_no_registering(launch):
    torch = pytest.importorskip("torch", reason="it passes a torch tensor by address")
    x = torch.zeros(20)
    launch("tl.store(s.data.to(tl.pi32_t) + i, i)", 1, s=structure(data=c_void_p)(x[4:].data_ptr()))
    assert x.view(torch.int32).tolist() == [0] * 4 + list(range(16))


def test_fields_keep_their_types(launch):
    names = {"bool": "int1", "float": "float32", "double": "float64"}
    names |= {each: each for bits in (8, 16, 32, 64) for each in (f"int{bits}", f"uint{bits}")}
    values = [True, 0.5, 0.1, -3, 200, -300, 60000, -7, 2**31, -(2**40), 2**63]
    fields = structure(**{f"_{each}": getattr(ctypes, f"c_{each}") for each in names})(*values)
    lines = [f"tl.static_assert(s._{name}.dtype == tl.{type_})" for name, type_ in names.items()]
    lines += [f"tl.store(out + {index}, s._{name})" for index, name in enumerate(names)]
    out = np.zeros(len(names))
    launch("\n".join(lines), 1, s=fields, out=out)
    assert out.tolist() == values


def test_inherited_fields_bit_fields_and_arrays_of_structures(launch):
    class Flags(ctypes.Structure):
        _fields_ = (("low", c_int32, 4), ("high", c_int32, 4))

    fields = structure(structure(count=c_int32), flags=Flags * 2)(9, (Flags(2, -3), Flags(4, 5)))
    body = """
    for k in tl.static_range(len(s.flags)):
        tl.store(out + k, s.count * 100 + digits(s.flags[k]))
    """
    out = np.zeros(2, np.int32)
    launch(body, 1, helpers="@mtiac.jit\ndef digits(f):\n    return f.high * 10 + f.low", s=fields, out=out)
    assert out.tolist() == [872, 954]


def test_a_table_of_pointers_and_a_null_one(launch):
    rows = np.arange(32, dtype=np.float32).reshape(2, 16)
    table = np.array([64, 0]) + mtiac.register(rows)
    fields = structure(rows=POINTER(POINTER(c_float)), bias=POINTER(c_float))
    body = """
    row = tl.load(tl.load(s.rows + pid) + i)
    if s.bias.to(tl.int64) != 0:
        row += tl.load(s.bias)
    tl.store(out + pid * 16 + i, row)
    """
    out = np.zeros_like(rows)
    launch(body, 2, s=fields(ctypes.cast(mtiac.register(table), POINTER(POINTER(c_float)))), out=out)
    np.testing.assert_array_equal(out, rows[::-1])


@pytest.mark.parametrize("registered", [False, True])
def test_a_field_may_alias_an_argument(launch, registered):
    body = """
    for k in range(3):
        tl.store(s.data + i, tl.load(x + i) + 1)
    tl.store(s.data + last, 0)
    """
    x = np.zeros(16, np.float32)
    fields = structure(data=POINTER(c_float))(x.ctypes.data_as(POINTER(c_float)))
    if registered:
        mtiac.register(x)
    with pytest.raises(mtiac.SimulationError):
        launch(body, 1, s=fields, x=x, last=16)
    assert not x.any()
    launch(body, 1, s=fields, x=x, last=15)
    assert x.tolist() == [3] * 15 + [0]


def test_new_values_need_no_new_code(define):
    kernel, fields = define("tl.store(out, s.scale)", "s", "out"), structure(scale=c_float)
    out = np.zeros(1, np.float32)
    first, second = (kernel[(1,)](fields(each), out, tile_height=1) for each in (2.0, 3.0))
    assert first.executable is second.executable and out[0] == 3


def test_memory_that_is_not_registered_cannot_be_reached(launch):
    x = np.zeros(16, np.float32)
    with pytest.raises(mtiac.SimulationError, match=r"mtiac\.register"):
        launch("tl.store(s.data + i, 1)", 1, s=structure(data=c_void_p)(x.ctypes.data))


@pytest.mark.parametrize(
    "ctype", [ctypes.c_char_p, ctypes.c_char * 4, ctypes.c_longdouble, structure(ctypes.Union, a=c_int32)]
)
def test_other_fields_are_refused_by_name(launch, ctype):
    with pytest.raises(mtiac.LaunchError, match=r"s\.inner\.odd.* a kernel cannot read"):
        launch("pass", s=structure(inner=structure(odd=ctype))())


def test_a_misaligned_pointer_is_refused(launch):
    with pytest.raises(mtiac.LaunchError, match=r"s\.data.* not aligned"):
        launch("pass", s=structure(data=POINTER(c_float))(ctypes.cast(4098, POINTER(c_float))))


@pytest.mark.parametrize(
    ("body", "message"),
    [("s.size", "no attribute `size`"), ("s.sizes = 1", "cannot be changed"), ("s.sizes[pid]", "at compile time")],
)
def test_misuse_is_a_compile_error(launch, body, message):
    with pytest.raises(mtiac.CompileError, match=message):
        launch(body, s=Layout())
