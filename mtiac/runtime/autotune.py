"""Chooses a kernel's constants by trying configurations on the simulator."""

import inspect
import json
import math
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from mtiac.language import environment
from mtiac.runtime import bench, hooks
from mtiac.runtime.arguments.arrays import TensorWrapper, is_torch
from mtiac.runtime.arguments.specialize import cache_key, is_hashable
from mtiac.runtime.compiling import cache
from mtiac.runtime.compiling.source_key import dependencies
from mtiac.runtime.heuristics import Heuristics, Wrapper, also_without_arg_names, heuristics, names_of
from mtiac.runtime.jit import listed, own_mapping
from mtiac.runtime.launching import history
from mtiac.runtime.progress import progress
from mtiac.runtime.settings import TILE_KEYWORDS, active_settings
from mtiac.runtime.tuning.config import Config, Timing
from mtiac.runtime.tuning.trials import Outcome, Trials, unwatched
from mtiac.target.errors import CompileError, LaunchError

__all__ = ["Autotuner", "AutotunerError", "Config", "Heuristics", "Wrapper", "autotune", "heuristics"]

QUANTILES = (0.5, 0.2, 0.8)  # that Triton asks of a `do_bench`


class AutotunerError(LaunchError):
    pass


def autotune(
    configs: Sequence[Config],
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., Any] | None = None,
    post_hook: Callable[..., Any] | None = None,
    warmup: int | None = None,
    rep: int | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = False,
) -> Callable[[Any], "Autotuner"]:
    """A decorator for a jit function."""
    options = dict(locals())
    return lambda fn: Autotuner(fn, names_of(fn), **options)


class Autotuner(Wrapper):
    """Launches with the configuration that takes the fewest simulated cycles, chosen once for each `key`.

    Libraries subclass it, so it has Triton's attributes, and calls `prune_configs` and `_bench` as Triton does.
    """

    @also_without_arg_names(*inspect.signature(autotune).parameters)
    def __init__(
        self,
        fn: Any,
        arg_names: Sequence[str],
        configs: Sequence[Config],
        key: Sequence[str],
        reset_to_zero: Sequence[str] | None = None,
        restore_value: Sequence[str] | None = None,
        pre_hook: Callable[..., Any] | None = None,
        post_hook: Callable[..., Any] | None = None,
        prune_configs_by: Mapping[str, Any] | None = None,
        warmup: int | None = None,  # this and the next two say how to time a GPU; one simulation is exact
        rep: int | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = False,
    ) -> None:
        super().__init__(fn, arg_names)
        self.configs, self.keys = listed(configs) or [Config({})], listed(key)
        # A trial's stores are always undone, so `restore_value` needs nothing more.
        self.reset_to_zero, self.restore_value = listed(reset_to_zero), listed(restore_value)
        self.restore_copies: dict[str, Any] = {}
        for name in (*self.reset_to_zero, *self.restore_value):
            if name not in self.arg_names:
                raise LaunchError(f"autotune names `{name}`, which is not a parameter of {self.__name__}")
        self.pre_hook, self.post_hook = pre_hook or self._zero, post_hook or _no_post_hook
        self.user_defined_pre_hook, self.user_defined_post_hook = bool(pre_hook), bool(post_hook)
        pruning = prune_configs_by or {}
        self.early_config_prune, self.perf_model = pruning.get("early_config_prune"), pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k") or 1.0
        self.num_warmups, self.num_reps, self.use_cuda_graph, self._do_bench = warmup, rep, use_cuda_graph, do_bench
        self.cache_results = bool(cache_results) or environment.CACHE_AUTOTUNING.get()
        self.cache: dict[Hashable, Config] = {}  # by Triton's key: the arguments that `key` names, then arrays' types
        self.configs_timings: dict[Config, Any] = {}  # from the last tuning
        self.bench_time = 0.0  # the seconds that it took
        self.best_config: Config | None = None
        self._choices: dict[Hashable, dict[Hashable, Config]] = {}  # by key, then by circumstances
        self._nargs: dict[int, dict[str, Any] | None] = {}

    @property
    def nargs(self) -> Any:
        """By name, the positional arguments of the launch that this thread is making."""
        return self._nargs.get(threading.get_ident())

    @nargs.setter
    def nargs(self, named: dict[str, Any] | None) -> None:
        self._nargs[threading.get_ident()] = named

    @property
    def do_bench(self) -> Callable[..., Any]:
        return self._do_bench or bench.do_bench

    @do_bench.setter
    def do_bench(self, function: Callable[..., Any]) -> None:
        self._do_bench = function

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if kwargs.get("warmup"):
                return [self.fn.run(*args, **self._with(config, kwargs)) for config in self.candidates(args, kwargs)]
            self.best_config = config = self._choose(args, kwargs)
        finally:
            self.nargs = None
        kwargs = self._with(config, kwargs)
        if config.pre_hook:
            config.pre_hook(self._by_name(args) | kwargs)
        return self.fn.run(*args, **kwargs)

    def _choose(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Config:
        named = self._by_name(args) | kwargs
        types = [
            str(value.dtype) for name, value in named.items() if name in self.arg_names and hasattr(value, "dtype")
        ]
        key = (*[_key_part(named[name]) for name in self.keys if name in named], *types)
        choices = self._choices.setdefault(key, {})
        if len(self.configs) == 1:
            self.cache[key] = self.configs[0]
            choices[None] = self.configs[0]
        elif key not in self.cache or any(self.cache[key] is each for each in choices.values()):  # else the user's
            if key not in self.cache:
                choices.clear()
            if (choice := choices.get(self._identity(kwargs))) is None:
                choice = self._tune(key, args, kwargs)
                choices[self._identity(kwargs)] = choice  # as it is now that the trials have been compiled
            self.cache[key] = choice
        return self.cache[key]

    def _identity(self, kwargs: Mapping[str, Any]) -> Hashable:
        return self._circumstances(kwargs), tuple(repr(config.kwargs) for config in self.configs)

    def _circumstances(self, kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """All but the arguments that decides which configuration is the fastest."""
        settings, own = active_settings(), {name: kwargs[name] for name in kwargs.keys() - self.arg_names}
        placing = [repr(own.get(name, getattr(settings, name))) for name in ("dram", *TILE_KEYWORDS)]
        code = dependencies((self.innermost, own_mapping(own))).description
        compiling = settings.compiler_options(own), own.get("debug"), environment.DEBUG.get()
        return settings.machine(), *placing, tuple(settings.dram), code, *compiling, environment.read_by_compiles()

    def _tune(self, key: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Config:
        candidates = self.candidates(args, kwargs)
        if len(candidates) == 1:
            return candidates[0]

        def benchmark() -> None:
            start = time.monotonic()
            self.configs_timings = dict(zip(candidates, self._timings(candidates, args, kwargs), strict=True))
            self.bench_time = time.monotonic() - start
            self.pre_hook(self._by_name(args) | self._with(self._fastest(), kwargs), reset_only=True)

        was_stored = self.cache_results and self.check_disk_cache(key, candidates, benchmark, kwargs)
        if not self.cache_results:
            benchmark()
        best = self._fastest()
        if listener := hooks.runtime.autotuning_listener:
            told = {"best_config": best, "configs_timings": self.configs_timings, "cache_hit": was_stored}
            listener(fn=self.innermost, key=key, duration=None if was_stored else self.bench_time, **told)
        if environment.PRINT_AUTOTUNING.get() and not was_stored:
            print(f"{self.__name__}: the best of {len(candidates)} configurations is {best}")
        return best

    def _fastest(self) -> Config:
        return min(self.configs_timings, key=self.configs_timings.__getitem__)

    def check_disk_cache(
        self, tuning_key: Any, configs: Sequence[Config], bench_fn: Callable[[], None], kwargs: Any = None
    ) -> bool:
        """Choose by timings from the disk, or else let `bench_fn` measure. Says whether they were on the disk."""
        key = cache.key_of(
            "timings, format 1", repr((tuning_key, self._circumstances(kwargs or {}))), *map(str, configs)
        )
        if stored := self._is_simulated() and cache.read(key):
            self.configs_timings = dict(zip(configs, map(Timing, json.loads(stored)), strict=True))
            self.cache[tuning_key] = self._fastest()
            return True
        bench_fn()
        if self._is_simulated():
            cache.write(key, json.dumps([self.configs_timings[config][0] for config in configs]).encode())
        return False

    def _is_simulated(self) -> bool:
        """Whether a timing is just a trial's cycles, with no code of the user's to give it."""
        return getattr(self._bench, "__func__", None) is _OUR_BENCH and self.do_bench is bench.do_bench

    def _timings(self, configs: Sequence[Config], args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        if not self._is_simulated():
            return [self._bench(*args, config=config, **kwargs) for config in configs]
        outcomes = self._measure([partial(self.try_config, each, args, kwargs) for each in configs])
        if len(failures := [each for each in outcomes if isinstance(each, Exception)]) == len(configs):
            raise failures[0]
        return [Timing(_milliseconds(each)) for each in outcomes]

    def _bench(self, /, *args: Any, config: Config, **meta: Any) -> Any:
        """What `do_bench` makes of one configuration, whose launches are trials."""
        timings = []

        def attempt() -> None:
            timings.append(self.do_bench(partial(self.try_config, config, args, meta), quantiles=QUANTILES))

        with Trials(jobs=1) as trials:
            [(_, outcome)] = trials.measure([attempt])
        if isinstance(outcome, Exception) and not isinstance(outcome, CompileError):
            raise outcome
        return timings[0] if timings else [math.inf] * len(QUANTILES)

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
        self.nargs = self._by_name(args)
        return self.configs if len(self.configs) == 1 else list(self.prune_configs(kwargs))

    def prune_configs(self, kwargs: dict[str, Any]) -> list[Config]:
        configs, named = self.configs, self.nargs
        if self.early_config_prune and not (configs := list(self.early_config_prune(configs, named, **kwargs) or ())):
            raise AutotunerError(f"early_config_prune left no configuration of {self.__name__}")
        top_k = self.configs_top_k
        keep = max(1, int(len(configs) * top_k)) if isinstance(top_k, float) else top_k
        if (model := self.perf_model) and keep < len(configs):
            return sorted(configs, key=lambda config: model(**named, **self._with(config, kwargs)))[:keep]
        return configs

    def _with(self, config: Config, kwargs: dict[str, Any]) -> dict[str, Any]:
        for name in config.kwargs.keys() & kwargs.keys():
            raise LaunchError(f"`{name}` is given both by the launch and by a configuration of {self.__name__}")
        return config.all_kwargs() | kwargs

    def _zero(self, kwargs: Mapping[str, Any], reset_only: bool = False) -> None:
        for value in map(kwargs.get, self.reset_to_zero):
            array = value.base if isinstance(value, TensorWrapper) else value
            if isinstance(array, np.ndarray):
                array.fill(0)
            elif array is not None:
                (array.detach() if is_torch(array) else array).zero_()


_OUR_BENCH = Autotuner._bench  # libraries replace it, on the class too


def _no_post_hook(kwargs: Mapping[str, Any], exception: Exception | None) -> None:
    pass


def _milliseconds(outcome: Outcome) -> float:
    if isinstance(outcome, Exception):
        return math.inf
    return history.milliseconds(sum(report.cycles for report in outcome), active_settings().machine())


def _key_part(value: Any) -> Any:
    """An array in a key counts by its shape, so that the cache neither keeps it alive nor tunes for each new one."""
    if getattr(value, "shape", ()):
        return tuple(value.shape)
    return value if is_hashable(value) and value == value else cache_key(value)
