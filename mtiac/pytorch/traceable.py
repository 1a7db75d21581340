"""Host code that Dynamo traces on its way to a user's kernel. It passes over the rest of mtiac."""

from collections.abc import Callable
from typing import Any

from mtiac.runtime.autotune import Heuristics


class TraceableHeuristics:
    """Launches as `Heuristics` does, without the launch hooks."""

    def __init__(self, kernel: Heuristics) -> None:
        self.fn, self.values, self.arg_names = kernel.fn, kernel.values, kernel.arg_names

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def launch(*args: Any, **kwargs: Any) -> None:
            for name, rule in self.values.items():
                kwargs[name] = rule({**dict(zip(self.arg_names, args, strict=False)), **kwargs})
            self.fn[grid](*args, **kwargs)

        return launch
