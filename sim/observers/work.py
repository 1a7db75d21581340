"""What a launch had to do, however it was compiled: the bytes it needed and its multiply-accumulates."""

from mtiac.sim.basics.bits import Bits
from mtiac.sim.interface import Work
from mtiac.sim.memory.contents import GlobalMemory, Places
from mtiac.sim.memory.placement import Region
from mtiac.sim.native.language import entry
from mtiac.sim.processor.command import Command, Observer, Window
from mtiac.sim.riscv.port import Stop
from mtiac.sim.units.dma import DmaPlan
from mtiac.sim.units.dpe import DpePlan


class WorkMeter(Observer):
    """A byte counts once if it is read and once if it is written, however often and by whichever unit or name."""

    _memory: GlobalMemory
    _touched: list[Bits]  # the addresses read in SRAM, written in SRAM, read in DRAM and written in DRAM
    _float_macs: int
    _integer_macs: int

    def __init__(self, memory: GlobalMemory) -> None:
        self._memory, self._touched = memory, [Bits(), Bits(), Bits(), Bits()]

    def finished(self, command: Command) -> None:
        plan, transfer = command.plan, command.transfer
        if isinstance(plan, DpePlan):
            a, b = plan.operands[1], plan.operands[2]
            if a.size == 1:
                self._integer_macs += a.rows * a.columns * b.columns
            else:
                self._float_macs += a.rows * a.columns * b.columns
        elif isinstance(plan, DmaPlan) and transfer and not plan.prefetches:
            if transfer.places:
                self._mark_each(transfer.places, plan.write)
            elif transfer.region:
                for start in plan.far.starts():
                    self._mark(transfer.region, transfer.address + start, plan.far.run, plan.write)

    def accessed_global(self, window: Window, kind: Stop, places: Places, pc: int) -> None:
        self._mark_each(places, kind not in (Stop.LOAD, Stop.GATHER))
        if kind == Stop.ATOMIC:
            self._mark_each(places, False)

    def _mark_each(self, places: Places, write: bool) -> None:
        for index, address in enumerate(places.addresses):
            self._mark(places.region(index), address, places.size, write)

    def _mark(self, region: Region, address: int, size: int, write: bool) -> None:
        if not region.is_spill:
            self._touched[2 * region.in_dram + write].mark(address, size, True)

    @entry
    def _count(self, which: int) -> int:
        return self._touched[which].count()

    def total(self) -> Work:
        sram_read, sram_written, dram_read, dram_written = map(self._count, range(4))
        written_back = max(dram_written - self._memory.sram_free, 0)  # the rest may stay in the cache
        sram = sram_read + sram_written + dram_written - written_back
        return Work(
            {"fp16": self._float_macs, "int8": self._integer_macs}, {"sram": sram, "dram": dram_read + written_back}
        )
