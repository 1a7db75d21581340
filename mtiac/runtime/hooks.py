"""Places where a script or a tool can watch compiles and launches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

Hook = Callable[..., Any]


class Hooks(list[Hook]):
    """Functions that are all called, in order, when it is."""

    @property
    def calls(self) -> list[Hook]:
        return self

    def add(self, hook: Hook) -> None:
        if hook not in self:
            self.append(hook)

    def remove(self, hook: Hook) -> None:
        if hook in self:
            super().remove(hook)

    def __call__(self, *args: Any) -> None:
        for hook in self:
            hook(*args)


@dataclass(frozen=True)
class LaunchDescription:
    get: Callable[[], dict[str, Any]]  # the kernel's name, with whatever its `launch_metadata` returns


@dataclass
class TritonsHooks:
    """Those of `triton.knobs`, which are called as Triton calls them."""

    launch_enter_hook: Hook | None = field(default_factory=Hooks)
    launch_exit_hook: Hook | None = field(default_factory=Hooks)
    jit_cache_hook: Hook | None = None  # before a compile, which it cancels by returning true
    jit_post_compile_hook: Hook | None = None
    autotuning_listener: Hook | None = None


runtime = TritonsHooks()
on_machine_read = Hooks()  # called whenever anything asks what the machine is
before_launch = Hooks()  # called with a kernel as the script holds it, its grid, its arguments and its keywords
before_compile = Hooks()  # called with a kernel, its described arguments and its launch keywords


@contextmanager
def launching(description: LaunchDescription) -> Iterator[None]:
    if runtime.launch_enter_hook:
        runtime.launch_enter_hook(description)
    yield
    if runtime.launch_exit_hook:
        runtime.launch_exit_hook(description)
