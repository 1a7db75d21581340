"""What compiled code stands on: its allocator, its collector, lists, and the way to and from ordinary Python.

Only this module of the subset touches memory unchecked. All state is in a context, which every function is passed
unseen, so two heaps share nothing.
"""

from mtiac.sim.native.language import Bytes, Record, entry, external, inline, llvm, outline
from mtiac.sim.native.primitives import divide_unsigned

WORD = 8
# The words that head every object. REFERENCES has a bit for each of its words, or of an element's, that is one.
NEXT, REFERENCES, SHAPE, GREY, HEADER = range(5)
CLASS_BITS = 16  # of SHAPE, below the size in words
LIST, BLOB = 0, 1  # the classes that are no records; a blob holds a list's elements
FIRST_CLASS = 2
LENGTH, DATA, END, STORE, STRIDE, LIST_WORDS = range(HEADER, HEADER + 6)

# The words of a context.
CALLBACK, MESSAGE, LANDING, REFUSAL, OBJECTS, USED, LIVE, CURSOR, LIMIT, BLOCKS, FREE = range(11)
_SMALL = 96  # words; each size below this has a list of free objects
CONTEXT_WORDS = FREE + _SMALL
FAILED, REFUSED = 1, 2  # why the stack unwinds: Python has an exception set, or the context holds a refusal

_CHUNK_BYTES = 2**16
_LEAST_GARBAGE = 2**17  # words
_CACHE_LINE = 64


@llvm("%r = ptrtoint ptr %.context to i64", "ret i64 %r")
def _context() -> int: ...


@llvm("%r = ptrtoint ptr %record to i64", "ret i64 %r")
def _address(record: Record) -> int: ...


@llvm(
    "%p = inttoptr i64 %address to ptr",
    "%q = getelementptr i64, ptr %p, i64 %word",
    "%r = load i64, ptr %q",
    "ret i64 %r",
)
def _peek(address: int, word: int) -> int: ...


@llvm(
    "%p = inttoptr i64 %address to ptr", "%q = getelementptr i64, ptr %p, i64 %word", "store i64 %x, ptr %q", "ret void"
)
def _poke(address: int, word: int, x: int) -> None: ...


@llvm(
    "%p = inttoptr i64 %address to ptr",
    "%half = insertvalue {ptr, i64} poison, ptr %p, 0",
    "%r = insertvalue {ptr, i64} %half, i64 %size, 1",
    "ret {ptr, i64} %r",
)
def _bytes(address: int, size: int) -> Bytes: ...


@llvm("%p = inttoptr i64 %address to ptr", "call void @llvm.memset(ptr %p, i8 0, i64 %size, i1 0)", "ret void")
def _zero(address: int, size: int) -> None: ...


@llvm("%c = trunc i64 %why to i32", "call void @_longjmp(i64 %landing, i32 %c)", "unreachable")
def _unwind(landing: int, why: int) -> None: ...


@llvm("%c = call i32 @PyErr_CheckSignals()", "%r = sext i32 %c to i64", "ret i64 %r")
def _run_signal_handlers() -> int: ...


@external("malloc")
def _malloc(size: int) -> int: ...


@external("free")
def _free(address: int) -> None: ...


@external("PyObject_CallNoArgs")
def _call_python(function: int) -> int: ...


@external("Py_DecRef")
def _release_python(result: int) -> None: ...


# Memory.


def _obtain(size: int) -> int:
    address = _malloc(size)
    if not address:
        raise MemoryError(f"the simulator cannot have {size:,} more bytes")
    return address


def _permanent(size: int) -> int:
    block = _obtain(size + _CACHE_LINE + WORD)
    _poke(block, 0, _peek(_context(), BLOCKS))
    _poke(_context(), BLOCKS, block)
    return block + WORD + _CACHE_LINE - 1 & -_CACHE_LINE


@outline
def reserve(size: int) -> Bytes:
    """Bytes that last as long as the heap. They hold anything, and cost the host nothing until they are touched."""
    assert 0 <= size < 2**62
    return _bytes(_permanent(size), size)


@outline
def zeros(size: int) -> Bytes:
    """Likewise, but cleared."""
    assert 0 <= size < 2**62
    address = _permanent(size)
    _zero(address, size)
    return _bytes(address, size)


@entry
@outline
def allocate(words: int, references: int, kind: int) -> int:
    context = _context()
    if words >= _SMALL:
        address = _obtain(words * WORD)
    elif _peek(context, FREE + words):
        address = _peek(context, FREE + words)
        _poke(context, FREE + words, _peek(address, NEXT))
    else:
        if _peek(context, CURSOR) + words * WORD > _peek(context, LIMIT):
            _poke(context, CURSOR, _permanent(_CHUNK_BYTES))
            _poke(context, LIMIT, _peek(context, CURSOR) + _CHUNK_BYTES)
        address = _peek(context, CURSOR)
        _poke(context, CURSOR, address + words * WORD)
    if kind != BLOB:
        _zero(address, words * WORD)
    _poke(address, NEXT, _peek(context, OBJECTS))
    _poke(address, REFERENCES, references)
    _poke(address, SHAPE, words << CLASS_BITS | kind)
    _poke(address, GREY, 0)
    _poke(context, OBJECTS, address)
    _poke(context, USED, _peek(context, USED) + words)
    return address


def collect(root: Record) -> None:
    """Frees what `root` does not lead to, if there may be much. Its callers must hold nothing else."""
    if _peek(_context(), USED) < 2 * _peek(_context(), LIVE) + _LEAST_GARBAGE:
        return
    grey = _shade(_address(root), -1)
    while grey != -1:
        address, grey = grey, _peek(grey, GREY)
        references = _peek(address, REFERENCES)
        if _peek(address, SHAPE) & 2**CLASS_BITS - 1 != LIST:
            grey = _shade_all(address, references, grey)
            continue
        grey = _shade(_peek(address, STORE), grey)
        for index in range(_peek(address, LENGTH) if references else 0):
            grey = _shade_all(_peek(address, DATA) + index * _peek(address, STRIDE), references, grey)
    _sweep()


def _shade(address: int, grey: int) -> int:
    """Marks an object, by putting it at the head of those still to be looked through."""
    if not address or _peek(address, GREY):
        return grey
    _poke(address, GREY, grey)
    return address


def _shade_all(address: int, references: int, grey: int) -> int:
    while references:
        if references & 1:
            grey = _shade(_peek(address, 0), grey)
        address, references = address + WORD, references >> 1
    return grey


def _sweep() -> None:
    context, kept, live = _context(), 0, 0
    following = _peek(context, OBJECTS)
    while following:
        address, following = following, _peek(following, NEXT)
        words = _peek(address, SHAPE) >> CLASS_BITS
        if _peek(address, GREY):
            _poke(address, GREY, 0)
            _poke(address, NEXT, kept)
            kept, live = address, live + words
        elif words < _SMALL:
            _poke(address, NEXT, _peek(context, FREE + words))
            _poke(context, FREE + words, address)
        else:
            _free(address)
    _poke(context, OBJECTS, kept)
    _poke(context, USED, live)
    _poke(context, LIVE, live)


@entry
def free_all() -> None:
    _sweep()
    while _peek(_context(), BLOCKS):
        block = _peek(_context(), BLOCKS)
        _poke(_context(), BLOCKS, _peek(block, 0))
        _free(block)


# Lists. Their elements need not start where their blob does, so a list is a quick queue too.


@entry
@outline
def new_list(length: int, stride: int, references: int) -> int:
    """The caller fills in its elements."""
    assert 0 <= length < 2**48
    address = allocate(LIST_WORDS, references, LIST)
    _poke(address, STRIDE, stride)
    if length:
        _rehouse(address, length)
        _poke(address, LENGTH, length)
    return address


@outline
def _rehouse(address: int, room: int) -> None:
    stride = _peek(address, STRIDE)
    blob, size = allocate(HEADER + room * stride // WORD, 0, BLOB), _peek(address, LENGTH) * stride
    _bytes(blob + HEADER * WORD, size)[:] = _bytes(_peek(address, DATA), size)
    _poke(address, STORE, blob)
    _poke(address, DATA, blob + HEADER * WORD)
    _poke(address, END, blob + HEADER * WORD + room * stride)


@outline
def lengthen(address: int) -> int:
    """Gives the place of a new last element."""
    length, stride = _peek(address, LENGTH), _peek(address, STRIDE)
    if _peek(address, DATA) + length * stride == _peek(address, END):
        _rehouse(address, 2 * length + 4)
    _poke(address, LENGTH, length + 1)
    return _peek(address, DATA) + length * stride


def remove(address: int, index: int) -> None:
    length, stride, data = _peek(address, LENGTH) - 1, _peek(address, STRIDE), _peek(address, DATA)
    _poke(address, LENGTH, length)
    if index < length and index:
        _bytes(data + stride, index * stride)[:] = _bytes(data, index * stride)
    if index < length:
        _poke(address, DATA, data + stride)


# Arithmetic that is more than an instruction.


@outline
def floor_divide(a: int, b: int) -> int:
    if not b:
        raise ZeroDivisionError("integer division by zero")
    quotient = divide_unsigned(abs(a), abs(b))
    return quotient if (a < 0) == (b < 0) else -quotient - (quotient * abs(b) != abs(a))


@inline
def modulo(a: int, b: int) -> int:
    return a - b * floor_divide(a, b)


# Ordinary Python. An exception unwinds the stack to the latest landing; the collector makes that safe.


@outline
def call_host(message: int) -> None:
    """The message's words are a site's number and its arguments, and are replaced by the result."""
    _poke(_context(), MESSAGE, message)
    result = _call_python(_peek(_context(), CALLBACK))
    if not result:
        _unwind(_peek(_context(), LANDING), FAILED)
    _release_python(result)
    if _peek(_context(), REFUSAL):
        _unwind(_peek(_context(), LANDING), REFUSED)


def heed_signals() -> None:
    """Lets Ctrl-C stop long work."""
    if _run_signal_handlers():
        _unwind(_peek(_context(), LANDING), FAILED)


@inline
def set_landing(landing: int) -> int:
    """Gives the one before."""
    before = _peek(_context(), LANDING)
    _poke(_context(), LANDING, landing)
    return before


def catch(why: int) -> int:
    """Gives the refusal that unwound the stack. Anything else goes on unwinding it."""
    if why != REFUSED:
        _unwind(_peek(_context(), LANDING), why)
    refusal = _peek(_context(), REFUSAL)
    _poke(_context(), REFUSAL, 0)
    return refusal
