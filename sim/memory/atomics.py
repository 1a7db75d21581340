"""What an atomic does to global memory.

The cores have no 16-bit atomics, so code does them on the word around the element, and half of that word may lie
outside the element's buffer. Such a half reads as zero, and only changing it is out of bounds.
"""

from dataclasses import replace

from mtiac.sim.errors import Refusal
from mtiac.sim.memory.contents import GlobalMemory
from mtiac.sim.riscv.port import Atomic


def parts_of(request: Atomic, memory: GlobalMemory) -> list[Atomic]:
    """The whole access, or else those halves of it that are in a buffer."""
    if request.size != 4 or _is_inside(request, memory):
        return [request]
    halves = [replace(request, address=request.address + offset, size=2) for offset in (0, 2)]
    return [half for half in halves if _is_inside(half, memory)] or [request]


def perform(request: Atomic, parts: list[Atomic], memory: GlobalMemory) -> bytes:
    """Gives the old bytes."""
    old, places = bytearray(request.size), []
    for part in parts:
        region, offset = memory.locate(part.address, part.size, True), part.address - request.address
        span = slice(offset, offset + part.size)
        old[span] = region.data[part.address - region.start :][: part.size].tobytes()
        places.append((region, part.address, span))
    if (new := request.update(bytes(old))) is not None:
        stored = bytearray(request.size)
        for region, address, span in places:
            memory.store(region, address, new[span])
            stored[span] = new[span]
        if stored != new:
            memory.locate(request.address, request.size, True)  # which refuses it
    return bytes(old)


def _is_inside(request: Atomic, memory: GlobalMemory) -> bool:
    try:
        memory.locate(request.address, request.size, True)
    except Refusal:
        return False
    return True
