"""Places where a script or a tool can watch compiles and launches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any


class Hooks(list[Callable[..., Any]]):
    """Functions that are all called, in order, when it is."""

    def add(self, hook: Callable[..., Any]) -> None:
        self.append(hook)

    def __call__(self, *args: Any) -> None:
        for hook in self:
            hook(*args)


@dataclass
class LaunchHooks:
    """Each gets an object whose `get()` gives the kernel's name, with whatever its `launch_metadata` returns."""

    launch_enter_hook: Callable[..., Any] | None = field(default_factory=Hooks)
    launch_exit_hook: Callable[..., Any] | None = field(default_factory=Hooks)


runtime = LaunchHooks()
on_machine_read = Hooks()  # called whenever anything asks what the machine is
before_launch = Hooks()  # called with a kernel as the script holds it, its grid, its arguments and its keywords
before_compile = Hooks()  # called with a kernel, its described arguments and its launch keywords


@contextmanager
def launching(name: str, describe: Callable[[], dict[str, Any]]) -> Iterator[None]:
    description = SimpleNamespace(get=lambda: {"name": name, **describe()})
    if runtime.launch_enter_hook:
        runtime.launch_enter_hook(description)
    yield
    if runtime.launch_exit_hook:
        runtime.launch_exit_hook(description)
