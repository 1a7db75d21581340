"""What a pass is."""

import re
from dataclasses import Field, dataclass, field, fields
from typing import Any

from mtiac.dialects.mlir import ir
from mtiac.target.machine import Machine, default_machine


@dataclass(frozen=True)
class Pass:
    """A subclass is a frozen dataclass whose fields are its options; `LoopOverPrograms` is `loop-over-programs`."""

    # In a compile, only its `COMPILER_KEYS` are the user's.
    machine: Machine = field(default_factory=default_machine, kw_only=True, repr=False)

    @classmethod
    def pass_name(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()

    @classmethod
    def options(cls) -> dict[str, Field[Any]]:
        """Its own fields, by their names in the text of a pipeline."""
        return {each.name.replace("_", "-"): each for each in fields(cls) if each.name != "machine"}

    def run_on_module(self, module: ir.Operation) -> None:
        for function in list(module.regions[0].blocks[0]):
            if function.operation.name == "func.func":
                self.run(function.operation)

    def run(self, function: ir.Operation) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define run or run_on_module")


# One of ours, or one of MLIR's by its name and options.
Step = Pass | str
