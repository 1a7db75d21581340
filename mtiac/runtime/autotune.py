"""Decorators that choose a kernel's constants: by trying configurations on the simulator, or by rules."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mtiac.language import environment
from mtiac.runtime.arguments.arrays import TensorWrapper
from mtiac.runtime.arguments.specialize import cache_key
from mtiac.runtime.jit import KernelInterface
from mtiac.runtime.launching import history
from mtiac.runtime.progress import progress
from mtiac.runtime.settings import active_settings
from mtiac.runtime.tuning.trials import Outcome, Trials, unwatched
from mtiac.target.errors import CompileError, LaunchError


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
        for_gpus = {name: getattr(self, name) for name in ("num_warps", "num_ctas", "num_stages", "maxnreg")}
        return self.kwargs | {name: value for name, value in for_gpus.items() if value is not None}

    def __hash__(self) -> int:
        return hash(frozenset(self.kwargs))

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.all_kwargs().items())


class Wrapper(KernelInterface):
    """A kernel that supplies some keywords of the kernel `fn`."""

    def __init__(self, fn: Any) -> None:
        if not hasattr(fn, "arg_names"):
            raise LaunchError("autotune and heuristics go above jit, which goes directly above the function")
        self.fn, self.arg_names = fn, fn.arg_names
        self.base_fn: Callable[..., Any] = getattr(fn, "base_fn", fn.fn)
        self.__name__ = self.base_fn.__name__

    def _by_name(self, args: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.arg_names, args, strict=False))


class Heuristics(Wrapper):
    def __init__(self, fn: Any, values: Mapping[str, Callable[[dict[str, Any]], Any]]) -> None:
        super().__init__(fn)
        self.values = values

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.fn.run(*args, **self.applied(args, kwargs))

    def applied(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        for name, rule in self.values.items():
            kwargs = kwargs | {name: rule(self._by_name(args) | kwargs)}
        return kwargs


class Autotuner(Wrapper):
    """Launches with the configuration that takes the fewest simulated cycles, chosen once for each `key`."""

    def __init__(
        self,
        fn: Any,
        configs: Sequence[Config],
        key: Sequence[str],
        prune_configs_by: Mapping[str, Any] | None = None,
        reset_to_zero: Sequence[str] | None = None,
        restore_value: Sequence[str] | None = None,
        pre_hook: Callable[..., Any] | None = None,
        post_hook: Callable[..., Any] | None = None,
        warmup: int | None = None,  # this and the rest say how to time a GPU; one simulation is exact
        rep: int | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = False,
    ) -> None:
        super().__init__(fn)
        self.configs, self.keys = list(configs) or [Config({})], list(key)
        # A trial's stores are always undone, so `restore_value` needs nothing more.
        self.reset_to_zero, self.restore_value = list(reset_to_zero or ()), list(restore_value or ())
        for name in (*self.reset_to_zero, *self.restore_value):
            if name not in self.arg_names:
                raise LaunchError(f"autotune names `{name}`, which is not a parameter of {self.__name__}")
        self.pre_hook, self.post_hook = pre_hook or self._zero, post_hook or _no_post_hook
        pruning = prune_configs_by or {}
        self.early_config_prune, self.perf_model = pruning.get("early_config_prune"), pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k") or 1.0
        self.cache: dict[Hashable, Config] = {}
        self.configs_timings: dict[Config, float] = {}  # simulated milliseconds, from the last tuning
        self.best_config: Config | None = None

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("warmup"):
            return [self.fn.run(*args, **self._with(config, kwargs)) for config in self.candidates(args, kwargs)]
        named = self._by_name(args) | kwargs
        types = [str(named[name].dtype) for name in self.arg_names if hasattr(named.get(name), "dtype")]
        key = (*[_key_part(named[name]) for name in self.keys if name in named], *types)
        if key not in self.cache:
            self.cache[key] = self._tune(args, kwargs)
        self.best_config = config = self.cache[key]
        kwargs = self._with(config, kwargs)
        if config.pre_hook:
            config.pre_hook(self._by_name(args) | kwargs)
        return self.fn.run(*args, **kwargs)

    def _tune(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Config:
        candidates = self.candidates(args, kwargs)
        if len(candidates) == 1:
            return candidates[0]
        outcomes = self._measure([partial(self.try_config, each, args, kwargs) for each in candidates])
        if len(failures := [each for each in outcomes if isinstance(each, Exception)]) == len(candidates):
            raise failures[0]
        timings = dict(zip(candidates, map(_milliseconds, outcomes), strict=True))
        self.configs_timings, best = timings, min(timings, key=timings.__getitem__)
        self.pre_hook(self._by_name(args) | self._with(best, kwargs), reset_only=True)
        if environment.PRINT_AUTOTUNING.get():
            print(f"{self.__name__}: the best of {len(candidates)} configurations is {best}")
        return best

    def _measure(self, attempts: Sequence[Callable[[], object]]) -> list[Outcome]:
        """A compile error, such as a static_assert's, only rules its configuration out. The first other is raised."""
        outcomes: dict[int, Outcome] = {}
        checked = 0
        with Trials(*active_settings().workers()) as trials, progress(len(attempts)) as show:
            for index, outcome in trials.measure(attempts):
                outcomes[index] = outcome
                while checked in outcomes:
                    if isinstance(error := outcomes[checked], Exception) and not isinstance(error, CompileError):
                        raise error
                    checked += 1
                if trials.uses_workers:  # a launch in this process shows its own progress
                    show(f"tuning {self.__name__}", len(outcomes))
        return [outcomes[index] for index in range(len(attempts))]

    def try_config(self, config: Config, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Launch with one configuration, between the hooks."""
        kwargs = self._with(config, kwargs)
        named = self._by_name(args) | kwargs
        if config.pre_hook:
            config.pre_hook(named)
        self.pre_hook(named)
        try:
            with unwatched() if self.post_hook is _no_post_hook else nullcontext():
                self.fn.run(*args, **kwargs)
        except Exception as error:
            self.post_hook(named, exception=error)
            raise
        self.post_hook(named, exception=None)

    def candidates(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Config]:
        configs, named = self.configs, self._by_name(args)
        if len(configs) == 1:
            return configs
        if self.early_config_prune and not (configs := list(self.early_config_prune(configs, named, **kwargs) or ())):
            raise LaunchError(f"early_config_prune left no configuration of {self.__name__}")
        top_k = self.configs_top_k
        keep = max(1, int(len(configs) * top_k)) if isinstance(top_k, float) else top_k
        if (model := self.perf_model) and keep < len(configs):
            return sorted(configs, key=lambda config: model(**named, **self._with(config, kwargs)))[:keep]
        return configs

    def _with(self, config: Config, kwargs: dict[str, Any]) -> dict[str, Any]:
        for name in config.kwargs.keys() & kwargs.keys():
            raise LaunchError(f"`{name}` is given both by the launch and by a configuration of {self.__name__}")
        return config.all_kwargs() | kwargs

    def _zero(self, arguments: Mapping[str, Any], reset_only: bool = False) -> None:
        for value in map(arguments.get, self.reset_to_zero):
            array = value.base if isinstance(value, TensorWrapper) else value
            if isinstance(array, np.ndarray):
                array.fill(0)
            elif array is not None:
                array.detach().zero_()


def _no_post_hook(arguments: Mapping[str, Any], exception: Exception | None) -> None:
    pass


def _milliseconds(outcome: Outcome) -> float:
    if isinstance(outcome, Exception):
        return math.inf
    return history.milliseconds(sum(report.cycles for report in outcome), active_settings().machine())


def _key_part(value: Any) -> Hashable:
    """An array in a key counts by its shape, so that the cache neither keeps it alive nor tunes for each new one."""
    return tuple(value.shape) if getattr(value, "shape", ()) else cache_key(value)


def autotune(*args: Any, **kwargs: Any) -> Callable[[Any], Autotuner]:
    """A decorator for a jit function. It takes the arguments of `triton.autotune`."""
    return lambda fn: Autotuner(fn, *args, **kwargs)


def heuristics(values: Mapping[str, Callable[[dict[str, Any]], Any]]) -> Callable[[Any], Heuristics]:
    """A decorator for a jit function. Each rule computes the keyword that it is named for from the arguments."""
    return partial(Heuristics, values=values)
