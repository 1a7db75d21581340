"""What a core's own access does to global memory.

The cores have no 16-bit atomics, so code does them on the word around the element, and half of that word may lie
outside the element's buffer. Such a half reads as zero, and only changing it is out of bounds.
"""

from mtiac.sim.basics.words import read_word, write_word
from mtiac.sim.errors import Steered
from mtiac.sim.memory.contents import GlobalMemory, Places
from mtiac.sim.native.language import outline
from mtiac.sim.riscv.core import Core
from mtiac.sim.riscv.port import Request


@outline
def transfer(request: Request, write: bool, memory: GlobalMemory) -> Places:
    """A load or a store, of one address or many."""
    places, size = memory.scattered(request.addresses, request.size, write), request.size
    for index, address in enumerate(request.addresses):
        data = request.data[request.offsets[index] :][:size]
        if not write:
            request.is_skipped |= memory.read(places.region(index), address, data)
        elif request.is_skipped:
            memory.skip_write(places.region(index), address, size)
        else:
            memory.write(places.region(index), address, data)
    return places


@outline
def perform_atomic(core: Core, memory: GlobalMemory) -> Places:
    """Leaves the old value in the request."""
    request, address = core.request, core.request.addresses[0]
    places, cell = _parts(address, request.size, memory), request.data
    for index in range(len(cell)):
        cell[index] = 0
    request.is_skipped = False
    for index, start in enumerate(places.addresses):
        request.is_skipped |= memory.read(places.region(index), start, cell[start - address :][: places.size])
    request.value = read_word(cell)
    writes, new, is_skipped = core.update(request.value, request.is_skipped)
    if not writes:
        return places
    write_word(cell, new)
    for index, start in enumerate(places.addresses):
        if is_skipped:
            memory.skip_write(places.region(index), start, places.size)
        else:
            memory.write(places.region(index), start, cell[start - address :][: places.size])
    if len(places.addresses) * places.size < request.size:
        if is_skipped:
            raise Steered("whether an atomic stays in its buffer")
        if cell.u16()[places.addresses[0] == address]:
            memory.locate(address, request.size, True)  # which refuses it
    return places


def _parts(address: int, size: int, memory: GlobalMemory) -> Places:
    """The whole access, or else those halves of it that are in a buffer."""
    halves: list[int] = []
    if size == 4 and not memory.search(address, size, True):
        for offset in range(0, 4, 2):
            if memory.search(address + offset, 2, True):
                halves.append(address + offset)
    return memory.scattered(halves, 2, True) if halves else memory.scattered([address], size, True)
