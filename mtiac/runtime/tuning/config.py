"""One thing for the autotuner to try, and how long it took."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass
class Config:
    """Launch keywords to try. `pre_hook` gets a dictionary of the arguments before each launch."""

    kwargs: dict[str, Any]
    num_warps: int | None = 4
    num_stages: int | None = 3
    num_ctas: int | None = 1
    maxnreg: int | None = None
    pre_hook: Callable[[dict[str, Any]], Any] | None = None
    ir_override: str | None = None

    def all_kwargs(self) -> dict[str, Any]:
        names = "num_warps", "num_ctas", "num_stages", "maxnreg", "ir_override"
        return self.kwargs | {name: value for name in names if (value := getattr(self, name)) is not None}

    def __hash__(self) -> int:
        return hash(frozenset(self.kwargs))

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.all_kwargs().items())


class Timing(float):
    """Simulated milliseconds. It also reads as Triton's three quantiles, which for one exact run are the same."""

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __iter__(self) -> Iterator[float]:
        return iter([float(self)] * 3)
