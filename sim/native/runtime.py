"""What compiled code stands on: its allocator, its collector, lists, and the way to and from ordinary Python.

Only this module of the subset touches memory unchecked. All state is in a context, which every function is passed
unseen, so two heaps share nothing.
"""

from mtiac.sim.native.language import Bytes, Record, entry, inline, outline
from mtiac.sim.native.primitives import divide_unsigned, prefetch, trailing_zeros
from mtiac.sim.native.unchecked import (
    address_of,
    bytes_at,
    call_python,
    clear,
    free,
    malloc,
    peek,
    poke,
    release_python,
    run_signal_handlers,
    this_context,
    unwind,
)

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
_LEAST_GARBAGE = 2**18  # words
_LEAST_ROOM = 32  # bytes, for a list's elements
_MOST_BYTES = 2**33  # of an object, whose size must fit its SHAPE
_CACHE_LINE = 64
_AHEAD = 1024  # bytes


# Memory.


def _obtain(size: int) -> int:
    address = malloc(size)
    if not address:
        raise MemoryError(f"the simulator cannot have {size:,} more bytes")
    return address


def _permanent(size: int) -> int:
    address = peek(this_context(), ARENA) + _CACHE_LINE - 1 & -_CACHE_LINE
    if size <= peek(this_context(), ARENA_END) - address:
        poke(this_context(), ARENA, address + size)
        return address
    return _linked(BLOCKS, size + _CACHE_LINE) + _CACHE_LINE - 1 & -_CACHE_LINE


def _linked(chain: int, size: int) -> int:
    block = _obtain(size + WORD)
    poke(block, 0, peek(this_context(), chain))
    poke(this_context(), chain, block)
    return block + WORD


@outline
def reserve(size: int) -> Bytes:
    """Bytes that last as long as the heap. They hold anything, and cost the host nothing until they are touched."""
    assert 0 <= size < 2**62
    return bytes_at(_permanent(size), size)


@outline
def zeros(size: int) -> Bytes:
    """Likewise, but cleared."""
    assert 0 <= size < 2**62
    address = _permanent(size)
    clear(address, size)
    return bytes_at(address, size)


@entry
@outline
def allocate(words: int, references: int, kind: int) -> int:
    address = _place(words, references, kind)
    clear(address + HEADER * WORD, (words - HEADER) * WORD)
    return address


@inline
def _place(words: int, references: int, kind: int) -> int:
    context, size, offset = this_context(), words * WORD, 0
    if words >= _LARGE:
        address = _linked(LARGE, size)
    else:
        while peek(context, CURSOR) + size > peek(context, LIMIT):
            _find_hole()
        address = peek(context, CURSOR)
        offset = address - peek(context, CHUNK)
        poke(context, CURSOR, address + size)
        prefetch(bytes_at(address, 0), _AHEAD, size)
    poke(address, REFERENCES, references)
    poke(address, SHAPE, (words << _PLACE_BITS | offset) << CLASS_BITS | kind)
    poke(address, MARK, 0)
    poke(context, USED, peek(context, USED) + words)
    return address


@inline
def fetch_soon(record: Record, size: int) -> None:
    """Asks the host's cache for a record and what was made just after it."""
    prefetch(bytes_at(address_of(record), 0), 0, size)


@outline
def _find_hole() -> None:
    """Moves the cursor on to the next run of free lines, which may be empty."""
    context = this_context()
    chunk = peek(context, CHUNK)
    line = (peek(context, LIMIT) - chunk) // _LINE
    if not chunk or line == _LINES:
        link = chunk + _LINK * WORD if chunk else context + CHUNKS * WORD
        if not peek(link, 0):
            poke(link, 0, _permanent(_CHUNK_BYTES))
            clear(peek(link, 0), _FIRST_LINE * _LINE)
        chunk, line = peek(link, 0), _FIRST_LINE
        poke(context, CHUNK, chunk)
    is_taken = bytes_at(chunk, _LINES)
    while line < _LINES and is_taken[line]:
        line += 1
    poke(context, CURSOR, chunk + line * _LINE)
    while line < _LINES and not is_taken[line]:
        line += 1
    poke(context, LIMIT, chunk + line * _LINE)


@outline
def collect(root: Record) -> None:
    """Frees what `root` does not lead to, if there may be much. Its callers must hold nothing else."""
    context, live = this_context(), 0
    if peek(context, USED) < 2 * peek(context, LIVE) + _LEAST_GARBAGE:
        return
    chunk = peek(context, CHUNKS)
    while chunk:
        clear(chunk, _LINES)
        chunk = peek(chunk, _LINK)
    poke(context, EPOCH, peek(context, EPOCH) - 1)
    grey = _shade(address_of(root), 1)
    while grey != 1:
        address, grey = grey, peek(grey, MARK)
        live += _keep(address)
        references = peek(address, REFERENCES)
        if peek(address, SHAPE) & 2**CLASS_BITS - 1 != LIST:
            grey = _shade_all(address, references, grey)
            continue
        grey = _shade(peek(address, STORE), grey)
        for index in range(peek(address, LENGTH) if references else 0):
            grey = _shade_all(peek(address, DATA) + index * peek(address, STRIDE), references, grey)
    _free_large(peek(context, EPOCH))
    clear(context + CURSOR * WORD, (CHUNKS - CURSOR) * WORD)
    poke(context, USED, live)
    poke(context, LIVE, live)


def _shade(address: int, grey: int) -> int:
    """Puts an object at the head of those still to be looked through, unless it is or has been among them.

    Its mark is a link while it is, and then the collection's number, which is negative.
    """
    if not address or peek(address, MARK) > 0 or peek(address, MARK) == peek(this_context(), EPOCH):
        return grey
    poke(address, MARK, grey)
    return address


def _shade_all(address: int, references: int, grey: int) -> int:
    while references:
        grey = _shade(peek(address, trailing_zeros(references)), grey)
        references &= references - 1
    return grey


def _keep(address: int) -> int:
    """Gives its words."""
    poke(address, MARK, peek(this_context(), EPOCH))
    words, offset = (
        peek(address, SHAPE) >> CLASS_BITS + _PLACE_BITS,
        peek(address, SHAPE) >> CLASS_BITS & _CHUNK_BYTES - 1,
    )
    for line in range(offset // _LINE, (offset + words * WORD - 1) // _LINE + 1 if offset else 0):
        bytes_at(address - offset, _LINES)[line] = True
    return words


def _free_large(kept: int) -> None:
    """But for those with this mark."""
    link = this_context() + LARGE * WORD
    while peek(link, 0):
        block = peek(link, 0)
        if peek(block + WORD, MARK) == kept:
            link = block
        else:
            poke(link, 0, peek(block, 0))
            free(block)


@entry
def free_all() -> None:
    _free_large(1)
    while peek(this_context(), BLOCKS):
        block = peek(this_context(), BLOCKS)
        poke(this_context(), BLOCKS, peek(block, 0))
        free(block)


# Lists. The elements follow a list until they outgrow that room, and need not start where their room does, so a list is
# a quick queue too.


@entry
@outline
def new_list(length: int, stride: int, references: int) -> int:
    """The caller fills in its elements."""
    assert 0 <= length < _MOST_BYTES and length * stride < _MOST_BYTES
    room = max(length * stride, _LEAST_ROOM)
    address = _place(LIST_WORDS + room // WORD, references, LIST)
    poke(address, LENGTH, length)
    poke(address, DATA, address + LIST_WORDS * WORD)
    poke(address, END, address + LIST_WORDS * WORD + room)
    poke(address, STORE, 0)
    poke(address, STRIDE, stride)
    return address


@outline
def _make_room(address: int) -> None:
    store, stride, data = peek(address, STORE), peek(address, STRIDE), peek(address, DATA)
    start, size = store + HEADER * WORD if store else address + LIST_WORDS * WORD, peek(address, LENGTH) * stride
    if data - start < max(size, stride):
        room = 2 * size + 4 * stride
        assert room < _MOST_BYTES
        store = _place(HEADER + room // WORD, 0, BLOB)
        start = store + HEADER * WORD
        poke(address, STORE, store)
        poke(address, END, start + room)
    bytes_at(start, size)[:] = bytes_at(data, size)
    poke(address, DATA, start)


@outline
def lengthen(address: int) -> int:
    """Gives the place of a new last element."""
    length, stride = peek(address, LENGTH), peek(address, STRIDE)
    if peek(address, DATA) + (length + 1) * stride > peek(address, END):
        _make_room(address)
    poke(address, LENGTH, length + 1)
    return peek(address, DATA) + length * stride


def remove(address: int, index: int) -> None:
    length, stride, data = peek(address, LENGTH) - 1, peek(address, STRIDE), peek(address, DATA)
    poke(address, LENGTH, length)
    if index < length and index:
        bytes_at(data + stride, index * stride)[:] = bytes_at(data, index * stride)
    if index < length:
        poke(address, DATA, data + stride)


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
    poke(this_context(), MESSAGE, message)
    result = call_python(peek(this_context(), CALLBACK))
    if not result:
        unwind(peek(this_context(), LANDING), FAILED)
    release_python(result)
    if peek(this_context(), REFUSAL):
        unwind(peek(this_context(), LANDING), REFUSED)


def heed_signals() -> None:
    """Lets Ctrl-C stop long work."""
    if run_signal_handlers():
        unwind(peek(this_context(), LANDING), FAILED)


@inline
def set_landing(landing: int) -> int:
    """Gives the one before."""
    before = peek(this_context(), LANDING)
    poke(this_context(), LANDING, landing)
    return before


def catch(why: int) -> int:
    """Gives the refusal that unwound the stack. Anything else goes on unwinding it."""
    if why != REFUSED:
        unwind(peek(this_context(), LANDING), why)
    refusal = peek(this_context(), REFUSAL)
    poke(this_context(), REFUSAL, 0)
    return refusal
