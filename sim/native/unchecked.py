"""Bare memory, and calls of the C library and of CPython. Only `runtime` may use them: nothing here is checked."""

from mtiac.sim.native.language import Bytes, Record, external, llvm


@llvm("%r = ptrtoint ptr %.context to i64", "ret i64 %r")
def this_context() -> int: ...


@llvm("%r = ptrtoint ptr %record to i64", "ret i64 %r")
def address_of(record: Record) -> int: ...


@llvm(
    "%p = inttoptr i64 %address to ptr",
    "%q = getelementptr i64, ptr %p, i64 %word",
    "%r = load i64, ptr %q",
    "ret i64 %r",
)
def peek(address: int, word: int) -> int: ...


@llvm(
    "%p = inttoptr i64 %address to ptr", "%q = getelementptr i64, ptr %p, i64 %word", "store i64 %x, ptr %q", "ret void"
)
def poke(address: int, word: int, x: int) -> None: ...


@llvm(
    "%p = inttoptr i64 %address to ptr",
    "%half = insertvalue {ptr, i64} poison, ptr %p, 0",
    "%r = insertvalue {ptr, i64} %half, i64 %size, 1",
    "ret {ptr, i64} %r",
)
def bytes_at(address: int, size: int) -> Bytes: ...


@llvm("%p = inttoptr i64 %address to ptr", "call void @llvm.memset(ptr %p, i8 0, i64 %size, i1 0)", "ret void")
def clear(address: int, size: int) -> None: ...


@llvm("%c = trunc i64 %why to i32", "call void @_longjmp(i64 %landing, i32 %c)", "unreachable")
def unwind(landing: int, why: int) -> None: ...


@llvm("%c = call i32 @PyErr_CheckSignals()", "%r = sext i32 %c to i64", "ret i64 %r")
def run_signal_handlers() -> int: ...


@external("malloc")
def malloc(size: int) -> int: ...


@external("free")
def free(address: int) -> None: ...


@external("PyObject_CallNoArgs")
def call_python(function: int) -> int: ...


@external("Py_DecRef")
def release_python(result: int) -> None: ...
