"""`triton.knobs`: Triton's settings. Those that mtiac heeds live in the environment, and the rest only keep a value."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mtiac.language import environment
from mtiac.runtime import hooks


@dataclass(frozen=True)
class _Variable:
    """A knob that is an environment variable, so that child processes get it too."""

    variable: environment.Switch | environment.Variable

    def __get__(self, group: object, owner: type | None = None) -> bool | str | None:
        return self.variable.get()

    def __set__(self, group: object, value: object) -> None:
        if value is None:
            os.environ.pop(self.variable.name, None)
        else:
            os.environ[self.variable.name] = str(int(value) if isinstance(value, bool) else value)


@dataclass(frozen=True)
class _LaunchHook:
    name: str

    def __get__(self, group: object, owner: type | None = None) -> Any:
        return getattr(hooks.runtime, self.name)

    def __set__(self, group: object, hook: Any) -> None:
        setattr(hooks.runtime, self.name, hook)


class _Group:
    def __init__(self, **unheeded: Any) -> None:
        vars(self).update(unheeded)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Undo, at the end of the block, what it sets."""
        knobs, own = vars(type(self)).values(), dict(vars(self))
        saved: list[tuple[_Variable | _LaunchHook, Any]] = []
        saved += [(each, os.environ.get(each.variable.name)) for each in knobs if isinstance(each, _Variable)]
        saved += [(each, each.__get__(self)) for each in knobs if isinstance(each, _LaunchHook)]
        try:
            yield
        finally:
            self.__dict__ = own
            for knob, value in saved:
                knob.__set__(self, value)


class _Runtime(_Group):
    debug = _Variable(environment.DEBUG)
    launch_enter_hook = _LaunchHook("launch_enter_hook")
    launch_exit_hook = _LaunchHook("launch_exit_hook")


class _Compilation(_Group):
    allow_non_constexpr_globals = _Variable(environment.ALLOW_NON_CONSTEXPR_GLOBALS)


class _Autotuning(_Group):
    print = _Variable(environment.PRINT_AUTOTUNING)


class _Language(_Group):
    fp32_default = _Variable(environment.F32_DEFAULT)


def _off(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, False)


def _unset(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names)


GROUPS = {
    "runtime": _Runtime(
        interpret=False,
        **_unset("override_arch", "jit_cache_hook", "jit_post_compile_hook", "add_stages_inspection_hook"),
        **{f"kernel_{event}_hook": hooks.Hooks() for event in ("load_start", "load_end", "unload")},
    ),
    "compilation": _Compilation(
        instrumentation_mode="",
        **_off("override", "dump_ir", "store_binary_only", "always_compile", "enable_asan", "disable_line_info"),
        **_off("front_end_debugging", "dump_ir_extract_di_local_variables", "fpsan_homomorphic_casts"),
        **_unset("use_ir_loc", "listener"),
    ),
    "autotuning": _Autotuning(cache=False, listener=None),
    "language": _Language(),
    "cache": _Group(
        dir=os.environ.get("TRITON_CACHE_DIR", os.path.expanduser("~/.triton/cache")),
        **_unset("manager_class", "remote_manager_class"),
    ),
    "nvidia": _Group(libdevice_path=None),
    "amd": _Group(),
    "proton": _Group(disable=False),
}
