"""The Command Processor's registers, in which commands are spelled at last."""

from typing import Annotated, TypeAlias

from mtiac.dialects.mtia.base import MtiaOp
from mtiac.ir.fields import Integer, IntegerResult, below
from mtiac.target.commands import COMMANDS, Command
from mtiac.target.registers import MAX_CONTEXTS, Control, Register

Context: TypeAlias = Annotated[int, below(MAX_CONTEXTS)]
ControlName: TypeAlias = Annotated[Control, Control.__members__]


class Set(MtiaOp, name="set"):
    """Writes a register of one context."""

    value: Integer
    context: Context
    register: Annotated[Register, Register.__members__]


class Issue(MtiaOp, name="issue"):
    """Queues a command with a context's registers, and with `step` then advances them."""

    command: Annotated[Command, COMMANDS]
    context: Context
    step: bool = False


class WriteControl(MtiaOp, name="write_control"):
    """Writes a control register."""

    value: Integer
    register: ControlName


class ReadControl(MtiaOp, name="read_control"):
    """Reads a control register, which may block."""

    register: ControlName
    out: IntegerResult
