"""What Inductor's hooks need to know of the compile in progress, and have no argument for."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from mtiac.pytorch.options import BackendOptions


@dataclass
class Compilation:
    options: BackendOptions
    numbers: dict[Any, int] = field(default_factory=dict)  # of the operators
    results: set[str] = field(default_factory=set)  # the buffers that outlive the graph
    steps: int = 0
    computed: set[Any] = field(default_factory=set)  # the nodes of the steps so far


compilation: ContextVar[Compilation] = ContextVar("compilation")
