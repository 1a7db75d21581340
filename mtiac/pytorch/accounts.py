"""Keeps account, while a compiled model runs, of which operators ran on the chip and which on the host."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mtiac.profile.model import ModelProfile
from mtiac.pytorch.options import BackendOptions
from mtiac.runtime.launching import history
from mtiac.runtime.progress import patient_progress
from mtiac.target.errors import CompileError, SourcePosition


class FallbackError(CompileError):
    """An operator would run on the host, and the backend is strict."""


class FallbackWarning(UserWarning):
    """An operator runs on the host."""


class Operator(NamedTuple):
    """One call of an ATen operator, as it was before Inductor decomposed it."""

    name: str
    number: int  # tells it from the other calls in its graph


class Fallback(NamedTuple):
    operator: str
    reason: str
    file: str = ""  # the user's call, if it is known
    line: int = 0

    def error(self) -> FallbackError:
        positions = [SourcePosition(self.file, self.line)] if self.file else []
        hint = 'write it with other operators, or drop options={"strict": True}'
        return FallbackError(f"{self.operator} would run on the host: {self.reason}", positions, hint)

    def described(self) -> dict[str, str | None]:
        position = str(SourcePosition(self.file, self.line)) if self.file else None
        return {"operator": self.operator, "reason": self.reason, "position": position}

    def record(self) -> None:
        history.log({"fallback": self.described()})
        if self not in _warned:
            _warned.add(self)
            message = f"{self.operator} runs on the host: {self.reason}"
            warnings.warn_explicit(message, FallbackWarning, self.file or "<compiled model>", self.line)


@dataclass
class _GraphRun:
    options: BackendOptions
    labels: dict[str, Any]
    expect_activations: Callable[[bool], None]
    show: Callable[[str, int], None]
    steps: int = 0
    seen: set[Operator] = field(default_factory=set)
    on_host: set[Operator] = field(default_factory=set)
    fallback: Fallback | None = None  # the step under way, if it is one


_run: ContextVar[_GraphRun] = ContextVar("run")
_step_numbers = itertools.count()
_warned: set[Fallback] = set()


@contextmanager
def graph_run(options: BackendOptions, steps: int, expect_activations: Callable[[bool], None]) -> Iterator[None]:
    with history.labelled() as labels, patient_progress(steps, "steps") as show:
        token = _run.set(run := _GraphRun(options, labels, expect_activations, show))
        try:
            yield
        finally:
            _run.reset(token)
    history.log({"graph": {"chip": len(run.seen - run.on_host), "host": len(run.on_host)}})


def begin_step(*operators: Operator, module: str, makes_result: bool, fallback: Fallback | None = None) -> None:
    """A graph calls this before each kernel, and before each operator that it leaves to PyTorch."""
    run = _run.get()
    names = [operator.name for operator in operators]
    run.labels.update(operators=names, module=module, step=next(_step_numbers), flops=None)
    run.expect_activations(not makes_result)
    run.show(module or ", ".join(names[:3]), run.steps)
    run.steps += 1
    run.seen.update(operators)
    run.fallback = fallback
    if fallback:
        run.on_host.update(operators)
        fallback.record()


def count_flops(flops: int) -> None:
    """Of the step under way, before its launches."""
    if run := _run.get(None):
        run.labels["flops"] = flops


def count_on_host(fallback: Fallback, flops: int, inputs: Sequence[Any], results: Sequence[Any]) -> None:
    """An operator that PyTorch has run, with its tensors."""
    arrays = [
        {"shape": [*each.shape], "bytes": each.numel() * each.element_size(), "written": written}
        for written, tensors in ((False, inputs), (True, results))
        for each in tensors
    ]
    module = run.labels.get("module", "") if (run := _run.get(None)) else ""
    history.log({"host": fallback.described(), "module": module, "flops": flops, "arrays": arrays})


def fallback_under_way() -> Fallback | None:
    return run.fallback if (run := _run.get(None)) else None


def outside_graphs(fallback: Fallback, options: BackendOptions) -> None:
    """Accounts for an operator that PyTorch is about to run between a model's graphs."""
    if options.strict:
        raise fallback.error()
    fallback.record()
    history.log({"graph": {"chip": 0, "host": 1}})


def begin_call() -> None:
    history.log({"call": None})


def launch_keywords() -> Mapping[str, Any]:
    return run.options.keywords if (run := _run.get(None)) else {}


@contextmanager
def profile() -> Iterator[ModelProfile]:
    """The profile of what compiled models do in the block."""
    with history.entries() as entries:
        yield ModelProfile(entries)
