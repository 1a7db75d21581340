"""A script's launch, caught before it runs, so that it can be made again with other constants."""

import contextvars
import copy
import ctypes
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mtiac.runtime import hooks
from mtiac.runtime.arguments.arrays import as_array, is_torch
from mtiac.runtime.arguments.memory import BufferFinder
from mtiac.runtime.autotune import Autotuner, Config, Heuristics
from mtiac.runtime.jit import JITFunction
from mtiac.runtime.settings import GPU_OPTIONS
from mtiac.sweep.axes import Point, spelled

_LOWEST_ADDRESS = 2**16  # a smaller number is not worth looking for in memory


@dataclass(frozen=True)
class Launch:
    layers: tuple[Autotuner | Heuristics, ...]  # the kernel's decorators, outermost first
    function: JITFunction
    grid: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    read_machine: bool = False  # the script had asked about the machine, and may launch otherwise on another
    frames: object = field(default=None, repr=False)  # the script's, whose tensors the kernel may reach by address

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(zip(self.function.arg_names, self.args, strict=False)) | self.kwargs

    def configs(self, swept: Collection[str]) -> list[tuple[Point, Config | None]]:
        """What pruning leaves of an autotuned kernel's configurations, less the swept names and those of no effect."""
        kwargs = dict(self.kwargs)
        for layer in self.layers:
            if isinstance(layer, Autotuner):
                break
            kwargs = layer.applied(self.args, kwargs)
        else:
            return [({}, None)]
        heeded = {*self.function.arg_names, "enable_fp_fusion"}
        names = dict.fromkeys(name for config in layer.configs for name in config.all_kwargs())
        columns = [name for name in names if name not in swept and (name in heeded or name not in GPU_OPTIONS)]
        distinct: dict[tuple[str, ...], Config] = {}
        for config in layer.candidates(self.args, kwargs):
            given = config.all_kwargs()
            distinct.setdefault(tuple(spelled(given[name]) if name in given else "" for name in columns), config)
        return [(dict(zip(columns, cells, strict=True)), config) for cells, config in distinct.items()]

    def again(self, config: Config | None, changes: Mapping[str, Any], grid: Any) -> None:
        """Launch with the changes, which win over the arguments, the configuration and the heuristics."""
        names = self.function.arg_names[: len(self.args)]
        args = tuple(changes.get(name, value) for name, value in zip(names, self.args, strict=False))
        kwargs = self.kwargs | {name: value for name, value in changes.items() if name not in names}
        tuner = next((layer for layer in self.layers if isinstance(layer, Autotuner)), None)
        kernel: Any = self.function
        for original in reversed(self.layers):
            layer = copy.copy(original)
            layer.fn, kernel = kernel, layer
            if isinstance(layer, Heuristics):
                layer.values = {name: rule for name, rule in layer.values.items() if name not in changes}
            elif original is tuner and config:
                own = {name: value for name, value in config.kwargs.items() if name not in changes}
                kernel = _Pinned(layer, replace(config, kwargs=own))
        kernel.run(*args, grid=grid, warmup=False, **kwargs)

    def described(self, swept: Collection[str]) -> list[Any]:
        """The arguments but for their arrays' contents and addresses, which differ from one run to the next."""
        finder = BufferFinder()
        return [(name, _described(value, finder)) for name, value in self.arguments.items() if name not in swept]


@dataclass
class _Pinned:
    """An autotuned kernel, held to one configuration."""

    tuner: Autotuner
    config: Config

    def run(self, /, *args: Any, **kwargs: Any) -> None:
        self.tuner.try_config(self.config, args, kwargs)


class _Caught(BaseException):
    """Stops the script at the launch. It is no Exception, so that the script does not catch it."""


def catch_launch(run_script: Callable[[], None], name: str | None, passed: list[str]) -> Launch | None:
    """The script's first launch, or its first of the named kernel. `passed` gets the names of those before it."""
    reads: list[None] = []

    def stop(kernel: Any, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        *wrappers, function = _chain(kernel)
        if isinstance(function, JITFunction) and name in (None, function.name):
            layers = tuple(each for each in wrappers if isinstance(each, Autotuner | Heuristics))
            raise _Caught(Launch(layers, function, grid, args, kwargs, bool(reads)))
        passed.append(getattr(function, "name", "?"))

    def note_read() -> None:
        reads.append(None)

    hooks.before_launch.add(stop)
    hooks.on_machine_read.add(note_read)
    try:
        contextvars.Context().run(run_script)  # in which its earlier launches are no trials
    except _Caught as caught:
        launch: Launch = caught.args[0]
        return replace(launch, frames=caught.__traceback__)
    finally:
        hooks.before_launch.remove(stop)
        hooks.on_machine_read.remove(note_read)
    return None


def _chain(kernel: Any) -> Iterator[Any]:
    yield kernel
    if not isinstance(kernel, JITFunction) and hasattr(kernel, "fn"):
        yield from _chain(kernel.fn)


def _described(value: Any, finder: BufferFinder) -> Any:
    if isinstance(value, tuple | list):
        return [_described(member, finder) for member in value]
    if array := as_array("an argument", value):
        strides = value.stride() if is_torch(value) or hasattr(value, "stride") else value.strides
        return array.element.signature, tuple(value.shape), tuple(strides)
    if hasattr(value, "block_shape"):
        return _described([getattr(value, name) for name in ("base", "shape", "strides", "block_shape")], finder)
    if isinstance(value, ctypes.Structure):
        return [_described(getattr(value, name), finder) for name, *_ in value._fields_]
    if isinstance(value, ctypes.Array):
        return _described(list(value), finder)
    if isinstance(value, int) and value >= _LOWEST_ADDRESS and finder(value):
        return "an address"
    return spelled(value).partition(" at 0x")[0]
