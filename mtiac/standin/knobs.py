"""`triton.knobs`: Triton's settings. Those that mtiac heeds live where it reads them; the rest only keep a value."""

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
            is_truth = isinstance(self.variable, environment.Switch) and not isinstance(value, str)
            os.environ[self.variable.name] = str(int(bool(value)) if is_truth else value)

    def __delete__(self, group: object) -> None:
        self.__set__(group, None)


@dataclass(frozen=True)
class _Hook:
    name: str

    def __get__(self, group: object, owner: type | None = None) -> Any:
        return getattr(hooks.runtime, self.name)

    def __set__(self, group: object, hook: Any) -> None:
        setattr(hooks.runtime, self.name, hook)


class _Group:
    def __init__(self, **unheeded: Any) -> None:
        vars(self).update(unheeded)

    @property
    def knobs(self) -> dict[str, Any]:
        heeded = [name for name, each in vars(type(self)).items() if isinstance(each, _Variable)]
        return {name: getattr(self, name) for name in (*heeded, *vars(self))}

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Undo, at the end of the block, what it sets."""
        knobs, own = vars(type(self)).values(), dict(vars(self))
        saved: list[tuple[_Variable | _Hook, Any]] = []
        saved += [(each, os.environ.get(each.variable.name)) for each in knobs if isinstance(each, _Variable)]
        saved += [(each, each.__get__(self)) for each in knobs if isinstance(each, _Hook)]
        try:
            yield
        finally:
            self.__dict__ = own
            for knob, value in saved:
                knob.__set__(self, value)


class _Runtime(_Group):
    debug = _Variable(environment.DEBUG)
    launch_enter_hook = _Hook("launch_enter_hook")
    launch_exit_hook = _Hook("launch_exit_hook")
    jit_cache_hook = _Hook("jit_cache_hook")
    jit_post_compile_hook = _Hook("jit_post_compile_hook")


class _Compilation(_Group):
    allow_non_constexpr_globals = _Variable(environment.ALLOW_NON_CONSTEXPR_GLOBALS)
    always_compile = _Variable(environment.ALWAYS_COMPILE)


class _Autotuning(_Group):
    print = _Variable(environment.PRINT_AUTOTUNING)
    cache = _Variable(environment.CACHE_AUTOTUNING)
    listener = _Hook("autotuning_listener")


class _Language(_Group):
    fp32_default = _Variable(environment.F32_DEFAULT)
    default_fp_fusion = _Variable(environment.FP_FUSION)
    force_disable_fp_fusion = _Variable(environment.NO_FP_FUSION)


def _off(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, False)


def _unset(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names)


def _folder(name: str) -> str:
    return os.environ.get(f"TRITON_{name.upper()}_DIR", os.path.join(_HOME, ".triton", name))


_HOME = os.environ.get("TRITON_HOME", os.path.expanduser("~/"))

GROUPS = {
    "runtime": _Runtime(
        interpret=False,
        **_unset("override_arch", "add_stages_inspection_hook"),
        **{f"kernel_{event}_hook": hooks.Hooks() for event in ("load_start", "load_end", "unload")},
    ),
    "compilation": _Compilation(
        instrumentation_mode="",
        **_off("override", "dump_ir", "store_binary_only", "enable_asan", "disable_line_info"),
        **_off("front_end_debugging", "dump_ir_extract_di_local_variables", "fpsan_homomorphic_casts"),
        **_unset("use_ir_loc", "listener"),
    ),
    "autotuning": _Autotuning(),
    "language": _Language(),
    "cache": _Group(
        home_dir=_HOME,
        dir=_folder("cache"),
        dump_dir=_folder("dump"),
        override_dir=_folder("override"),
        **_unset("manager_class", "remote_manager_class"),
    ),
    "build": _Group(**_unset("cc", "impl")),
    "redis": _Group(),
    "nvidia": _Group(**_unset("libdevice_path", "ptxas_options")),
    "amd": _Group(),
    "proton": _Group(disable=False),
}
