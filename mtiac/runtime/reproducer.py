"""When a pass fails through a fault of ours, saves what `mtiac opt` needs to fail in the same way."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import fields

from mtiac.passes.base import Step


def save_reproducer(error: Exception, text: str, steps: Sequence[Step]) -> None:
    """Write the IR that `steps` were given, and add a note to the error that says how to run them on it."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="mtiac-fault-", suffix=".mlir", delete=False
    ) as file:
        flag = shlex.quote(f"--pass-pipeline={','.join(map(_spelling, steps))}")
        file.write(f"// mtiac opt {shlex.quote(file.name)} {flag}\n{text}")
    error.add_note(f"This is a fault in mtiac, not in the kernel. The first line of {file.name} reproduces it.")


def _spelling(step: Step) -> str:
    if isinstance(step, str):
        return step
    names = [each.name for each in fields(step) if each.name != "machine"]
    options = " ".join(f"{name.replace('_', '-')}={getattr(step, name)}" for name in names)
    return step.pass_name() + (f"{{{options}}}" if options else "")
