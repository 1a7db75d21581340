"""Runs our passes and upstream's in MLIR's pass manager, with dumps and timing."""

import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mtiac.ir.interrupts import checkpoint
from mtiac.ir.locations import from_mlir_error
from mtiac.ir.mlir import PassManager, ir
from mtiac.ir.recursion import deep_recursion
from mtiac.ir.text import text_of
from mtiac.passes.base import Pass, Step, known_passes, step_name
from mtiac.passes.options import parse_setting
from mtiac.target.errors import MtiacError, did_you_mean
from mtiac.target.machine import Machine
from mtiac.target.writing import write_whole

_PYTHON_FRAMES = 20_000  # analyses recurse along chains of operations, which unrolled loops make long
_RENAMED = {"batch-scalar-loads": "batch-loads"}  # names that releases have documented


@dataclass(frozen=True)
class Instruments:
    """What to do after each pass. Dumps and times go to standard error."""

    print_after_all: bool = False
    print_after: Sequence[str] = ()
    dump_dir: Path | None = None
    time_passes: bool = False
    verify: bool = False


def run_passes(module: ir.Module, passes: Sequence[Step], instruments: Instruments | None = None) -> None:
    instruments = instruments or Instruments()
    seconds: dict[str, float] = {}
    for step in passes:
        checkpoint()
        manager = PassManager("builtin.module")
        manager.enable_verifier(instruments.verify)
        _add(manager, step)
        start = time.perf_counter()
        try:
            with deep_recursion(_PYTHON_FRAMES):
                manager.run(module.operation)
        except ir.MLIRError as error:
            raise from_mlir_error(error, f"in pass {step_name(step)}") from None
        seconds[step_name(step)] = seconds.get(step_name(step), 0) + time.perf_counter() - start
        _dump(module, step_name(step), instruments)
    if instruments.time_passes:
        for name, spent in [*seconds.items(), ("total", sum(seconds.values()))]:
            print(f"{spent * 1000:9.1f} ms  {name}", file=sys.stderr)


def _add(manager: PassManager, step: Step) -> None:
    if isinstance(step, str):
        manager.add(step)
    else:
        manager.add(lambda module, _: step.run_on_module(module), name=step.pass_name())


def _dump(module: ir.Module, name: str, instruments: Instruments) -> None:
    if instruments.print_after_all or name in (_RENAMED.get(each, each) for each in instruments.print_after):
        print(f"// ----- IR after {name}\n{text_of(module)}", file=sys.stderr)
    if instruments.dump_dir is not None:
        folder = Path(instruments.dump_dir)
        folder.mkdir(parents=True, exist_ok=True)
        number = len(list(folder.glob("[0-9]*.mlir")))
        text = text_of(module, locations=True)
        write_whole(folder / f"{number:03}-{name}.mlir", text.encode())


def format_pipeline(steps: Sequence[Step]) -> str:
    """The text from which `parse_pipeline` makes these steps again."""
    return ",".join(step if isinstance(step, str) else _format_pass(step) for step in steps)


def _format_pass(step: Pass) -> str:
    settings = " ".join(f"{key}={getattr(step, option.name)}" for key, option in step.options().items())
    return step.pass_name() + (f"{{{settings}}}" if settings else "")


def parse_pipeline(text: str, machine: Machine) -> list[Step]:
    """Reads `a,b{option=value other=value}`, bare or inside `builtin.module(...)`."""
    if wrapped := re.fullmatch(r"\s*builtin\.module\((.*)\)\s*", text, re.DOTALL):
        text = wrapped[1]
    # Split at the commas that are not inside brackets.
    elements = [element.strip() for element in re.split(r",(?![^{(]*[})])", text)]
    ours = known_passes()
    return [_parse_step(element, ours, machine) for element in elements if element]


def _parse_step(text: str, ours: dict[str, type[Pass]], machine: Machine) -> Step:
    name, _, settings = text.partition("{")
    if (name := _RENAMED.get(name, name)) not in ours:
        try:
            PassManager("builtin.module").add(text)
        except ValueError as error:
            advice = did_you_mean(name, ours) or str(error).strip().splitlines()[0]
            raise MtiacError(f"cannot run the pass {text}: {advice}") from None
        return text
    known = ours[name].options()
    values: dict[str, Any] = {}
    for setting in settings.removesuffix("}").split():
        key, _, value = setting.partition("=")
        if key not in known:
            raise MtiacError(f"{name} has no option {key}; its options are: {', '.join(known) or 'none'}")
        values[known[key].name] = parse_setting(known[key], value)
    return ours[name](machine=machine, **values)
