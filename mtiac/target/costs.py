"""Estimates of a PE's cycles, by which products are planned, Inductor's blocks chosen and commands scheduled.

They rank choices and never reach a report: every reported cycle is the simulator's.
"""

from dataclasses import dataclass

from mtiac.target.machine import Machine

SUM_BYTES = 4  # the RE's banks hold FP32 or INT32

# What compiled code spends on a core. These are fitted to the simulator, as they follow from the compiler's output.
COMMAND_INSTRUCTIONS = 12  # to set the registers of an SE or DMA command, and issue it
AXIS_INSTRUCTIONS = 80  # to find a block's place and its live extent along one axis
STEP_INSTRUCTIONS = 150  # to issue one step of a product: the loads of both factors, and their multiplication

# The DPE has no FP32, so `split-dots` cuts each factor into three BF16 parts.
SPLIT_PRODUCTS = 6  # the pairs of parts, of nine, that reach FP32's 24 bits
SPLIT_COMMANDS = 6  # of the SE, to cut a factor
SPLIT_BYTES = 18  # for each element: the three parts, and three FP32 temporaries

# A fitted margin: queueing at the banks' port shows once it is busy for four fifths of the time.
PORT_HEADROOM = 1.25
# A wait that adds less than this share to a command is not worth the circular buffer that would hide it.
NEGLIGIBLE_WAIT = 1 / 8


def overlapped(*times: float) -> float:
    """A little more than the longest: resources that are about as busy as each other get in each other's way."""
    return float(sum(time**16 for time in times) ** (1 / 16))  # two equal times take 4% longer than one


@dataclass(frozen=True)
class Costs:
    """Each method gives cycles, unless its name says otherwise."""

    machine: Machine

    def link(self, size: float) -> float:
        """For bytes to pass between one PE and the fabric."""
        return size / self.machine.fabric.bytes_per_cycle

    def sram(self, size: float) -> float:
        """For the bytes of all PEs together."""
        return size / self.machine.sram.bytes_per_cycle

    def dram(self, size: float) -> float:
        return size / self.machine.dram.bytes_per_cycle

    def transfer(self, size: float, pes: float) -> float:
        """For one PE's bytes, when that many PEs move as much at once."""
        return max(self.link(size), self.sram(size * pes))

    def transfer_by_all(self, size: float) -> float:
        return self.transfer(size, self.machine.chip.rows * self.machine.chip.columns)

    def round_trip(self) -> float:
        """That a core waits for a load of its own."""
        return self.machine.sram.latency

    def division(self) -> float:
        return self.machine.core.divide_cycles

    def beat_bytes(self) -> int:
        return self.machine.fabric.beat

    def paid_bytes(self, run_bytes: float, row_bytes: int) -> float:
        """DMA pays for each beat that a run touches. Where rows do not start on a beat, that is most of one more."""
        beat = self.machine.fabric.beat
        return max(run_bytes + beat * bool(row_bytes % beat), beat)

    def core(self, instructions: int) -> float:
        return instructions * self.machine.core.instruction_cycles

    def waits(self, commands: int) -> float:
        """Between commands that each need the result of the one before."""
        return commands * self.machine.commands.result_latency

    def se(self, elements: float) -> float:
        return elements / self.machine.se.elements_per_cycle

    def chained_se(self, elements: int) -> float:
        """For an SE command and the wait for its result."""
        return self.se(elements) + self.waits(1)

    def is_wait_worth_hiding(self, elements: int) -> bool:
        """Whether an SE command is so short that the wait for its result matters."""
        return self.waits(1) >= NEGLIGIBLE_WAIT * self.se(elements)

    def dpe(self, macs: float, factor_bytes: int) -> float:
        dpe = self.machine.dpe
        return macs / (dpe.int8_macs_per_cycle if factor_bytes == 1 else dpe.fp16_macs_per_cycle)

    def bank_elements(self) -> int:
        """How many sums the RE's banks hold together."""
        return self.machine.re.banks * self.machine.dpe.tile**2

    def bank_port(self, sums: int) -> float:
        """To preload the banks, or to drain them."""
        return sums * SUM_BYTES / self.machine.re.local_bytes_per_cycle

    def network(self, sums: int) -> float:
        """To pass sums along a line of PEs."""
        return sums * SUM_BYTES / self.machine.re.link_bytes_per_cycle
