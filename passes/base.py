"""What a pass is."""

import importlib
import pkgutil
import re
from dataclasses import Field, dataclass, field, fields
from functools import cache
from typing import Any, ClassVar

import mtiac.passes
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import body_of, ops_in
from mtiac.target.machine import Machine, default_machine


@dataclass(frozen=True)
class Pass:
    """A subclass with options is a frozen dataclass of them. `LoopOverPrograms` is `loop-over-programs`."""

    # A pass that `pipeline.py` does not list joins it after the first pass of this name.
    follows: ClassVar[str] = ""
    # In a compile, only its `COMPILER_KEYS` are the user's.
    machine: Machine = field(default_factory=default_machine, kw_only=True, repr=False)

    @classmethod
    def pass_name(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()

    @classmethod
    def options(cls) -> dict[str, Field[Any]]:
        """Its own fields, by their names in the text of a pipeline."""
        return {each.name.replace("_", "-"): each for each in fields(cls) if each.name != "machine"}

    def run_on_module(self, module: ir.OpView) -> None:
        for function in ops_in(body_of(module)):
            if isinstance(function, func.FuncOp):
                self.run(function)

    def run(self, function: func.FuncOp) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define run or run_on_module")


# One of ours, or one of MLIR's by its name and options.
Step = Pass | str


def step_name(step: Step) -> str:
    return step.partition("{")[0] if isinstance(step, str) else step.pass_name()


@cache
def _import_passes() -> None:
    for found in pkgutil.walk_packages(mtiac.passes.__path__, "mtiac.passes."):
        if found.name.count(".") > 2:  # in a stage's folder
            importlib.import_module(found.name)


def known_passes() -> dict[str, type[Pass]]:
    """Every pass of ours, found by importing the files of each stage."""
    _import_passes()
    return dict(sorted((each.pass_name(), each) for each in Pass.__subclasses__()))
