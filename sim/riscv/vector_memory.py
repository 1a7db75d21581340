"""Vector loads and stores. Each has a direct way, for a window of local memory, and a general one."""

from collections.abc import Callable
from functools import cache

import numpy as np

from mtiac.sim.riscv.address_space import AddressSpace, Suspending
from mtiac.sim.riscv.instruction import IllegalInstruction
from mtiac.sim.riscv.port import Addresses
from mtiac.sim.riscv.vector_table import CONTIGUOUS, INDEXED
from mtiac.sim.riscv.vector_unit import Configured
from mtiac.target.registers import LOCAL_BASE

# Both take rs1 and rs2. The direct way says whether it could serve.
Direct = Callable[[memoryview, int, int], bool]
General = Callable[[AddressSpace, int, int, int, int], Suspending[int]]


def specialise(op: Configured) -> tuple[Direct, General, int]:
    access = _Access(op)
    cycles = op.cycles(access.lanes.size, access.lanes.nbytes)
    if not access.lanes.size:
        return lambda *_: True, access.general, cycles
    if op.instruction.effect == INDEXED:
        return lambda *_: False, access.general, cycles
    is_one_copy = access.contiguous and not op.masked and access.lanes.shape[1] == 1
    return access.copier() if is_one_copy else access.through_window, access.general, cycles


@cache
def _addresser(effect: str) -> Callable[..., Addresses]:
    addresser: Callable[..., Addresses] = eval(f"lambda rs1, rs2, vs2, i, size: {effect}")
    return addresser


class _Access:
    def __init__(self, op: Configured) -> None:
        fields, data_type, index_type = op.instruction.types.split()
        self.op, self.loads, self.contiguous = op, "vd" in op.fields, op.instruction.effect == CONTIGUOUS
        if op.masked and op.fields.get("vd") == 0:
            raise IllegalInstruction("its destination is its mask")
        self.lanes = op.lanes(op.fields["vd" if self.loads else "vs3"], data_type, int(fields))
        self.indices = op.lanes(op.fields["vs2"], index_type) if "vs2" in op.fields else None
        self.size = self.lanes.itemsize * int(fields)

    def copier(self) -> Direct:
        registers, size = self.lanes[:, 0].view(np.uint8).data, self.lanes.nbytes

        def load(local: memoryview, address: int, _: int) -> bool:
            if 0 <= (offset := address - LOCAL_BASE) <= len(local) - size:
                registers[:] = local[offset : offset + size]
                return True
            return False

        def store(local: memoryview, address: int, _: int) -> bool:
            if 0 <= (offset := address - LOCAL_BASE) <= len(local) - size:
                local[offset : offset + size] = registers
                return True
            return False

        return load if self.loads else store

    def through_window(self, local: memoryview, address: int, stride: int) -> bool:
        lanes, stride = self.lanes, self.size if self.contiguous else stride
        first = address - LOCAL_BASE
        last = first + (len(lanes) - 1) * stride
        end = len(local) - self.size
        if not (0 <= first <= end and 0 <= last <= end and (self.loads or abs(stride) >= self.size)):
            return False
        window = np.ndarray(lanes.shape, lanes.dtype, local, first, (stride, lanes.itemsize))
        target, source = (lanes, window) if self.loads else (window, lanes)
        if self.op.masked:
            np.copyto(target, source, "no", self.op.active()[:, None])
        else:
            target[...] = source
        return True

    def general(self, space: AddressSpace, address: int, stride: int, time: int, pc: int) -> Suspending[int]:
        lanes, size = self.lanes, self.size
        active = self.op.active().nonzero()[0] if self.op.masked else np.arange(len(lanes))
        if not len(active):
            return time
        first, end = active.item(0), active.item(-1) + 1
        if self.contiguous and end - first == len(active):
            if not self.loads:
                return (yield from space.write(address + first * size, lanes[first:end].tobytes(), time, pc))
            data, time = yield from space.read(address + first * size, len(active) * size, time, pc)
            lanes[first:end] = np.frombuffer(data, lanes.dtype).reshape(len(active), -1)
            return time
        offsets = None if self.indices is None else self.indices[active].astype(np.int64)
        addresses = _addresser(self.op.instruction.effect)(address, stride, offsets, active, size)
        if not self.loads:
            return (yield from space.scatter(addresses, np.ascontiguousarray(lanes[active]).view(np.uint8), time, pc))
        rows, time = yield from space.gather(addresses, size, time, pc)
        lanes[active] = rows.view(lanes.dtype)
        return time
