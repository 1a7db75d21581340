"""Keeps account, while a compiled model runs, of which operators ran on the chip and which on the host."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mtiac.profile.model import ModelProfile
from mtiac.pytorch.options import BackendOptions
from mtiac.runtime.launching import history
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

    def record(self) -> None:
        position = str(SourcePosition(self.file, self.line)) if self.file else None
        history.log({"fallback": {"operator": self.operator, "reason": self.reason, "position": position}})
        if self not in _warned:
            _warned.add(self)
            message = f"{self.operator} runs on the host: {self.reason}"
            warnings.warn_explicit(message, FallbackWarning, self.file or "<compiled model>", self.line)


@dataclass
class _GraphRun:
    options: BackendOptions
    labels: dict[str, Any]
    seen: set[Operator] = field(default_factory=set)
    on_host: set[Operator] = field(default_factory=set)
    fallback: Fallback | None = None  # the step under way, if it is one


_run: ContextVar[_GraphRun] = ContextVar("run")
_warned: set[Fallback] = set()


@contextmanager
def graph_run(options: BackendOptions) -> Iterator[None]:
    with history.labelled() as labels:
        token = _run.set(run := _GraphRun(options, labels))
        try:
            yield
        finally:
            _run.reset(token)
    history.log({"graph": {"chip": len(run.seen - run.on_host), "host": len(run.on_host)}})


def begin_step(*operators: Operator, fallback: Fallback | None = None) -> None:
    """A graph calls this before each kernel, and before each operator that it leaves to PyTorch."""
    run = _run.get()
    run.labels["operators"] = [operator.name for operator in operators]
    run.seen.update(operators)
    run.fallback = fallback
    if fallback:
        run.on_host.update(operators)
        fallback.record()


def fallback_under_way() -> Fallback | None:
    return run.fallback if (run := _run.get(None)) else None


def outside_graphs(fallback: Fallback, options: BackendOptions) -> None:
    """Accounts for an operator that PyTorch is about to run between a model's graphs."""
    if options.strict:
        raise fallback.error()
    fallback.record()
    history.log({"graph": {"chip": 0, "host": 1}})


def launch_keywords() -> Mapping[str, Any]:
    return run.options.keywords if (run := _run.get(None)) else {}


@contextmanager
def profile() -> Iterator[ModelProfile]:
    """The profile of what compiled models do in the block."""
    with history.entries() as entries:
        yield ModelProfile(entries)
