"""The interface between a core and the system around it.

    program = Program(machine, code, single_step)      # `code` is mapped at CODE_BASE
    core = Core(program, local, launch, has_vector, is_checked)
    core.start(pc, stack, arguments, time)
    stop = core.run(limit)                             # unless it is FINISHED or PAUSED, see `core.request`
    core.resume(value, time)                           # after a request, before the next `run`

A core serves its own accesses to local memory, code, the launch block and `core.contexts`, the context registers. It
hands all else to the system as a request. What it cannot do, it raises as a Refusal, with `core.pc` at the instruction.

Addresses are signed, so private ones are negative, as in `target.registers`. Every address from zero up counts as
global: the system says whether anything is there.
"""

from enum import IntEnum

from mtiac.sim.native.language import Bytes, Record


class Stop(IntEnum):
    """Why `run` returned."""

    NONE = 0  # it has not
    FINISHED = 1  # it returned to address 0, at `core.time`
    PAUSED = 2  # its time passed the limit, which it checks in every loop; just run it again
    BLOCKED = 3  # what a driver makes of a write to a control register that must wait
    WRITE_CONTROL = 4
    READ_CONTROL = 5  # resume it with the register's value
    LOAD = 6  # fill in the data, from one address
    STORE = 7
    GATHER = 8  # likewise, from an address for each active lane
    SCATTER = 9  # in order, so that the last of equal addresses wins
    ATOMIC = 10  # store what `core.update` makes of the old value, and resume with that old value


class Request(Record):
    time: int  # when the instruction's own cycles end; the system adds any waiting
    pc: int
    control: int
    value: int  # for the control register
    addresses: list[int]
    size: int  # of what is at each
    data: Bytes
    offsets: list[int]  # where in `data` each address's bytes are
    is_skipped: bool  # the data was not computed: a core says so of a store's, and the system of a load's

    def __init__(self) -> None:
        self.addresses, self.offsets = [], []
