"""The functions that LLVM calls unasked, and the relocations that reach them, run on the simulator."""

import numpy as np
import pytest

from mtiac.codegen.backend import build_elf
from mtiac.runtime.launching.executable import Executable
from mtiac.target.machine import default_machine
from mtiac.target.metadata import Entry, LaunchSlot, Metadata, Parameter


def run_on_one_pe(body, data, *numbers, globals_=""):
    """Runs `body` with %data and the integers %n0, %n1 and so on."""
    parameters = [Parameter("data", f"*{'fp' if data.dtype.kind == 'f' else 'u'}{data.itemsize * 8}", written=True)]
    parameters += [Parameter(f"n{index}", "i64") for index in range(len(numbers))]
    loads = "".join(
        f"%slot{slot} = getelementptr i64, ptr %block, i64 {slot}\n"
        f"%{each.name} = load {'i64' if each.type == 'i64' else 'ptr'}, ptr %slot{slot}\n"
        for slot, each in enumerate(parameters, LaunchSlot.FIRST_ARGUMENT)
    )
    text = f"""{globals_}
    define void @main(ptr %block, i64 %pe) {{
      %chosen = icmp eq i64 %pe, 0
      br i1 %chosen, label %start, label %done
    start:
      {loads}{body}
      br label %done
    done:
      ret void
    }}"""
    metadata = Metadata("test", tuple(parameters), (Entry(0, "main", 0, 1024),), 1024)
    Executable(build_elf(text, metadata, default_machine()), metadata)[(1,)](data, *numbers)


@pytest.mark.parametrize("count", [0, 1, 9])
def test_memset(count):
    data = np.zeros(12, np.uint8)
    run_on_one_pe("call void @llvm.memset.p0.i64(ptr %data, i8 200, i64 %n0, i1 false)", data, count)
    assert data.tolist() == [200] * count + [0] * (12 - count)


@pytest.mark.parametrize(
    ("function", "to", "source", "count"),
    [("memcpy", 8, 1, 7), ("memcpy", 8, 1, 0), ("memmove", 3, 1, 9), ("memmove", 1, 3, 9), ("memmove", 3, 1, 0)],
)
def test_copies(function, to, source, count):
    data = np.arange(16, dtype=np.uint8)
    expected = data.copy()
    expected[to : to + count] = data[source : source + count]
    body = f"""%to = getelementptr i8, ptr %data, i64 %n0
    %from = getelementptr i8, ptr %data, i64 %n1
    call void @llvm.{function}.p0.p0.i64(ptr %to, ptr %from, i64 %n2, i1 false)"""
    run_on_one_pe(body, data, to, source, count)
    assert data.tolist() == expected.tolist()


@pytest.mark.parametrize(("dtype", "llvm_type"), [(np.float16, "half"), (np.float32, "float"), (np.float64, "double")])
def test_the_remainder_is_exact(dtype, llvm_type):
    limits = np.finfo(dtype)
    values = [0.0, -0.0, 1, -3, 0.1, 7.5, 1e4, limits.max, limits.smallest_subnormal, limits.tiny, np.inf, np.nan]
    data = np.array([(x, y) for x in values for y in values], dtype)
    with np.errstate(invalid="ignore"):
        expected = np.fmod(data[:, 0], data[:, 1])
    body = f"""br label %loop
    loop:
      %i = phi i64 [0, %start], [%next, %loop]
      %at_x = getelementptr [2 x {llvm_type}], ptr %data, i64 %i, i64 0
      %at_y = getelementptr [2 x {llvm_type}], ptr %data, i64 %i, i64 1
      %x = load {llvm_type}, ptr %at_x
      %y = load {llvm_type}, ptr %at_y
      %r = frem {llvm_type} %x, %y
      store {llvm_type} %r, ptr %at_x
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, %n0
      br i1 %more, label %loop, label %end
    end:"""
    run_on_one_pe(body, data, len(data))
    np.testing.assert_array_equal(data[:, 0], expected)
    defined = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(data[defined, 0]), np.signbit(expected[defined]))


@pytest.mark.parametrize("index", [0, 255, 256, 599])  # on both sides of the carry into an address's upper bits
def test_constants_are_found(index):
    table = f"@table = constant [600 x i64] [{', '.join(f'i64 {i * i}' for i in range(600))}]"
    body = f"""%value = load volatile i64, ptr getelementptr (i64, ptr @table, i64 {index})
    store i64 %value, ptr %data"""
    data = np.ones(1, np.uint64)
    run_on_one_pe(body, data, globals_=table)
    assert data[0] == index * index


def test_a_jump_table_is_linked():
    cases = " ".join(f"i64 {i}, label %case{i}" for i in range(12))
    blocks = "".join(
        f"case{i}:\n%at{i} = getelementptr i8, ptr %data, i64 {i}\n"
        + f"store volatile i8 {i + 1}, ptr %at{i}\n" * (i + 1)
        + "br label %end\n"
        for i in range(12)
    )
    data = np.zeros(12, np.uint8)
    run_on_one_pe(f"switch i64 %n0, label %end [{cases}]\n{blocks}end:", data, 7)
    assert data.tolist() == [0] * 7 + [8] + [0] * 4
