"""What compiled code stands on: its allocator, its collector, lists, and the way to and from ordinary Python.

Only this module of the subset touches memory unchecked. All state is in a context, which every function is passed
unseen, so two heaps share nothing.
"""

from mtiac.sim.native.language import Bytes, Record, entry, external, inline, llvm, outline
from mtiac.sim.native.primitives import divide_unsigned, prefetch, trailing_zeros

WORD = 8
# The words that head every object. REFERENCES has a bit for each of its words, or of an element's, that is one.
REFERENCES, SHAPE, MARK, HEADER = range(4)
CLASS_BITS, _PLACE_BITS = 16, 16  # of SHAPE: its class, its offset in its chunk, and then its size in words
LIST, BLOB = 0, 1  # the classes that are no records; a blob holds the elements of a list that has grown
FIRST_CLASS = 2
LENGTH, DATA, END, STORE, STRIDE, LIST_WORDS = range(HEADER, HEADER + 6)

# The words of a context.
CALLBACK, MESSAGE, LANDING, REFUSAL, ARENA, ARENA_END, BLOCKS, USED, LIVE = range(9)
CURSOR, LIMIT, CHUNK, CHUNKS, LARGE, EPOCH, CONTEXT_WORDS = range(9, 16)
FAILED, REFUSED = 1, 2  # why the stack unwinds: Python has an exception set, or the context holds a refusal

# Objects are laid one after another in chunks, over lines in which nothing survived the last collection. So what is
# made together lies together, and garbage costs nothing. A chunk starts with a byte for each line, and then a link.
_CHUNK_BYTES, _LINE = 2**_PLACE_BITS, 256
_LINES = _CHUNK_BYTES // _LINE
_LINK, _FIRST_LINE = _LINES // WORD, 2
_LARGE = 256  # words; such an object is the C library's to place, behind a link
_LEAST_GARBAGE = 2**19  # words
_LEAST_ROOM = 32  # bytes, for a list's elements
_MOST_BYTES = 2**33  # of an object, whose size must fit its SHAPE
_CACHE_LINE = 64
_AHEAD = 1024  # bytes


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
    address = _peek(_context(), ARENA) + _CACHE_LINE - 1 & -_CACHE_LINE
    if size <= _peek(_context(), ARENA_END) - address:
        _poke(_context(), ARENA, address + size)
        return address
    return _linked(BLOCKS, size + _CACHE_LINE) + _CACHE_LINE - 1 & -_CACHE_LINE


def _linked(chain: int, size: int) -> int:
    block = _obtain(size + WORD)
    _poke(block, 0, _peek(_context(), chain))
    _poke(_context(), chain, block)
    return block + WORD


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
    address = _place(words, references, kind)
    _zero(address + HEADER * WORD, (words - HEADER) * WORD)
    return address


@inline
def _place(words: int, references: int, kind: int) -> int:
    context, size, offset = _context(), words * WORD, 0
    if words >= _LARGE:
        address = _linked(LARGE, size)
    else:
        while _peek(context, CURSOR) + size > _peek(context, LIMIT):
            _find_hole()
        address = _peek(context, CURSOR)
        offset = address - _peek(context, CHUNK)
        _poke(context, CURSOR, address + size)
        prefetch(_bytes(address, 0), _AHEAD, size)
    _poke(address, REFERENCES, references)
    _poke(address, SHAPE, (words << _PLACE_BITS | offset) << CLASS_BITS | kind)
    _poke(address, MARK, 0)
    _poke(context, USED, _peek(context, USED) + words)
    return address


@inline
def fetch_soon(record: Record, size: int) -> None:
    """Asks the host's cache for a record and what was made just after it."""
    prefetch(_bytes(_address(record), 0), 0, size)


@outline
def _find_hole() -> None:
    """Moves the cursor on to the next run of free lines, which may be empty."""
    context = _context()
    chunk = _peek(context, CHUNK)
    line = (_peek(context, LIMIT) - chunk) // _LINE
    if not chunk or line == _LINES:
        link = chunk + _LINK * WORD if chunk else context + CHUNKS * WORD
        if not _peek(link, 0):
            _poke(link, 0, _permanent(_CHUNK_BYTES))
            _zero(_peek(link, 0), _FIRST_LINE * _LINE)
        chunk, line = _peek(link, 0), _FIRST_LINE
        _poke(context, CHUNK, chunk)
    is_taken = _bytes(chunk, _LINES)
    while line < _LINES and is_taken[line]:
        line += 1
    _poke(context, CURSOR, chunk + line * _LINE)
    while line < _LINES and not is_taken[line]:
        line += 1
    _poke(context, LIMIT, chunk + line * _LINE)


@outline
def collect(root: Record) -> None:
    """Frees what `root` does not lead to, if there may be much. Its callers must hold nothing else."""
    context, live = _context(), 0
    if _peek(context, USED) < 3 * _peek(context, LIVE) + _LEAST_GARBAGE:
        return
    chunk = _peek(context, CHUNKS)
    while chunk:
        _zero(chunk, _LINES)
        chunk = _peek(chunk, _LINK)
    _poke(context, EPOCH, _peek(context, EPOCH) - 1)
    grey = _shade(_address(root), 1)
    while grey != 1:
        address, grey = grey, _peek(grey, MARK)
        live += _keep(address)
        references = _peek(address, REFERENCES)
        if _peek(address, SHAPE) & 2**CLASS_BITS - 1 != LIST:
            grey = _shade_all(address, references, grey)
            continue
        grey = _shade(_peek(address, STORE), grey)
        for index in range(_peek(address, LENGTH) if references else 0):
            grey = _shade_all(_peek(address, DATA) + index * _peek(address, STRIDE), references, grey)
    _free_large(_peek(context, EPOCH))
    _zero(context + CURSOR * WORD, (CHUNKS - CURSOR) * WORD)
    _poke(context, USED, live)
    _poke(context, LIVE, live)


def _shade(address: int, grey: int) -> int:
    """Puts an object at the head of those still to be looked through, unless it is or has been among them.

    Its mark is a link while it is, and then the collection's number, which is negative.
    """
    if not address or _peek(address, MARK) > 0 or _peek(address, MARK) == _peek(_context(), EPOCH):
        return grey
    _poke(address, MARK, grey)
    return address


def _shade_all(address: int, references: int, grey: int) -> int:
    while references:
        grey = _shade(_peek(address, trailing_zeros(references)), grey)
        references &= references - 1
    return grey


def _keep(address: int) -> int:
    """Gives its words."""
    _poke(address, MARK, _peek(_context(), EPOCH))
    words, offset = (
        _peek(address, SHAPE) >> CLASS_BITS + _PLACE_BITS,
        _peek(address, SHAPE) >> CLASS_BITS & _CHUNK_BYTES - 1,
    )
    for line in range(offset // _LINE, (offset + words * WORD - 1) // _LINE + 1 if offset else 0):
        _bytes(address - offset, _LINES)[line] = True
    return words


def _free_large(kept: int) -> None:
    """But for those with this mark."""
    link = _context() + LARGE * WORD
    while _peek(link, 0):
        block = _peek(link, 0)
        if _peek(block + WORD, MARK) == kept:
            link = block
        else:
            _poke(link, 0, _peek(block, 0))
            _free(block)


@entry
def free_all() -> None:
    _free_large(1)
    while _peek(_context(), BLOCKS):
        block = _peek(_context(), BLOCKS)
        _poke(_context(), BLOCKS, _peek(block, 0))
        _free(block)


# Lists. The elements follow a list until they outgrow that room, and need not start where their room does, so a list is
# a quick queue too.


@entry
@outline
def new_list(length: int, stride: int, references: int) -> int:
    """The caller fills in its elements."""
    assert 0 <= length < _MOST_BYTES and length * stride < _MOST_BYTES
    room = max(length * stride, _LEAST_ROOM)
    address = _place(LIST_WORDS + room // WORD, references, LIST)
    _poke(address, LENGTH, length)
    _poke(address, DATA, address + LIST_WORDS * WORD)
    _poke(address, END, address + LIST_WORDS * WORD + room)
    _poke(address, STORE, 0)
    _poke(address, STRIDE, stride)
    return address


@outline
def _make_room(address: int) -> None:
    store, stride, data = _peek(address, STORE), _peek(address, STRIDE), _peek(address, DATA)
    start, size = store + HEADER * WORD if store else address + LIST_WORDS * WORD, _peek(address, LENGTH) * stride
    if data - start < max(size, stride):
        room = 2 * size + 4 * stride
        assert room < _MOST_BYTES
        store = _place(HEADER + room // WORD, 0, BLOB)
        start = store + HEADER * WORD
        _poke(address, STORE, store)
        _poke(address, END, start + room)
    _bytes(start, size)[:] = _bytes(data, size)
    _poke(address, DATA, start)


@outline
def lengthen(address: int) -> int:
    """Gives the place of a new last element."""
    length, stride = _peek(address, LENGTH), _peek(address, STRIDE)
    if _peek(address, DATA) + (length + 1) * stride > _peek(address, END):
        _make_room(address)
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
