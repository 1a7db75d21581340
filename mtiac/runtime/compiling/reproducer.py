"""When a pass fails through a fault of ours, saves what `mtiac opt` needs to fail in the same way."""

import shlex
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mtiac.ir.mlir import ir
from mtiac.passes.base import Step
from mtiac.passes.manager import format_pipeline
from mtiac.target.errors import MtiacError
from mtiac.target.machine import Machine, default_machine, machine_text


def is_our_fault(error: Exception) -> bool:
    """What the frontend accepts may be refused by one of our passes, but never by MLIR or by Python."""
    return isinstance(error.__context__, ir.MLIRError) or not isinstance(error, MtiacError | OSError | MemoryError)


def save_reproducer(error: Exception, text: str, steps: Sequence[Step], machine: Machine) -> None:
    """Write the IR that `steps` were given, and add a note to the error that says how to run them on it."""
    with (
        suppress(OSError),  # the fault matters more than its reproducer
        tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="mtiac-fault-", suffix=".mlir", delete=False) as file,
    ):
        command = ["mtiac", "opt", file.name, "--traceback", f"--pass-pipeline={format_pipeline(steps)}"]
        if machine != default_machine():
            machine_file = Path(file.name).with_suffix(".toml")
            machine_file.write_text(machine_text(machine), encoding="utf-8")
            command += ["--machine", str(machine_file)]
        file.write(f"// {shlex.join(command)}\n{text}")
        error.add_note(f"This is a fault in mtiac, not in the kernel. The first line of {file.name} reproduces it.")
