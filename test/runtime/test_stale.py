"""Whatever a compile read may change afterwards: the next launch, `cache_key` and the autotuner all notice."""

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac import Config
from mtiac.runtime.compiling import compiler
from mtiac.sim import launch as simulator

HELPERS = """
import dataclasses, functools, os, pathlib, sys, types
import numpy as np
from mtiac.language.aggregates import aggregate

N, WRAPPED, TABLE, ARRAY = 1, tl.constexpr(1), {"row": [1]}, np.ones(3000, int)
module = types.ModuleType("stale_settings")
module.n = 1
FILE = pathlib.Path(__file__).with_suffix(".txt")
FILE.write_text("1")

class Base:
    n = 1
    @classmethod
    def get(cls): return cls.n

class Slotted(Base):
    __slots__ = ("own",)
    @property
    def shown(self): return self.own

thing = Slotted()
thing.own = 1

@aggregate
class Tile:
    rows: tl.constexpr
    STEP = 1

def counter():
    count = 1
    def step():
        nonlocal count
        count += 1
    return (lambda: count), step

current, step = counter()
def helper(n=1): return n * N
bound = functools.partial(helper, n=1)

@mtiac.jit
def callee(x=tl.constexpr(TABLE["row"])):
    return x[0]

@mtiac.jit
def two():
    return 2

@mtiac.constexpr_function
def read():
    return {reads}
"""
IN_PYTHON = [
    ("WRAPPED", "WRAPPED = tl.constexpr(2)"),
    ("helper()", "N = 2"),
    ("helper()", "helper.__defaults__ = (2,)"),
    ("helper()", "helper = lambda: 2"),
    ("helper()", "helper.__code__ = (lambda n=1: 2).__code__"),
    ("bound()", "bound.keywords['n'] = 2"),
    ("current()", "step()"),
    ("TABLE['row'][0]", "TABLE['row'][0] = 2"),
    ("ARRAY[1500]", "ARRAY[1500] = 2"),
    ("getattr(module, 'n')", "module.n = 2"),
    ("Slotted.get()", "Base.n = 2"),
    ("[thing][0].shown", "thing.own = 2"),
    ("int(os.getenv('STALE_' + 'N', 1))", "patch.setenv('STALE_N', '2')"),
    ("int(os.environ.get('STALE_N', 1))", "patch.setenv('STALE_N', '2')"),
]
IN_THE_KERNEL = [
    ("WRAPPED", "WRAPPED.value = 2"),
    ("getattr(module, 'n')", "module.n = 2"),
    ("Tile(1).STEP", "Tile.STEP = 2"),
    ("callee()", "TABLE['row'][0] = 2"),
    ("callee()", "callee = two"),
    ("callee()", "callee._unsafe_update_src('def callee(x): return 2')"),
]


def stored(kernel, *constants):
    out = np.zeros(1, np.int32)
    kernel.warmup(out, *constants, grid=(1,))[(1,)](out)
    return out.item()


@pytest.fixture
def storing(define):
    return lambda value, reads="1", *more: define(
        f"tl.store(out, {value})", "out", *more, helpers=HELPERS.replace("{reads}", reads)
    )


@pytest.mark.parametrize(
    ("value", "reads", "change"),
    [("read()", *each) for each in IN_PYTHON] + [(value, "1", change) for value, change in IN_THE_KERNEL],
)
def test_a_change_to_what_was_read_is_noticed(storing, monkeypatch, value, reads, change):
    kernel = storing(value, reads)
    assert stored(kernel) == 1
    before = kernel.cache_key
    assert kernel.cache_key == before
    exec(change, kernel.__globals__.update(patch=monkeypatch) or kernel.__globals__)
    assert stored(kernel) == 2 and kernel.cache_key != before


@pytest.mark.parametrize("reads", ["int(FILE.read_text())", "int(np.loadtxt(FILE))", "globals()['N']"])
def test_what_cannot_be_foreseen_is_read_again(storing, reads):
    kernel = storing("read()", reads)
    assert stored(kernel) == 1
    kernel.__globals__["FILE"].write_text("2")
    kernel.__globals__["N"] = 2
    assert stored(kernel) == 2


@pytest.mark.parametrize(
    ("made", "reads"),
    [
        ("collections.deque([thing])", "held[0].own"),
        ("{thing}", "next(iter(held)).own"),
        ("np.array([thing])", "held[0].own"),
        ("types.MappingProxyType({0: thing})", "held[0].own"),
        ("weakref.ref(thing)", "held().own"),
        ("collections.defaultdict(lambda: thing)", "held.copy()[0].own"),
        ("type('Sub', (list,), {'get': lambda _: thing})()", "[held][0].get().own"),
        ("type('Sub', (dict,), {})(); held.a = thing", "getattr(held, 'a').own"),
        ("lambda: 0; held.a = thing", "getattr(held, 'a').own"),
        ("threading.local(); held.a = thing", "getattr(held, 'a').own"),
        ("FILE.parent", "int((held / FILE.name).read_text())"),
    ],
)
def test_what_an_object_holds_out_of_sight_is_read_again(storing, made, reads):
    kernel = storing("read()", reads)
    exec(f"import collections, threading, weakref; held = {made}", kernel.__globals__)
    assert stored(kernel) == 1
    kernel.__globals__["thing"].own = 2
    kernel.__globals__["FILE"].write_text("2")
    assert stored(kernel) == 2


def test_a_constant_argument_that_is_changed_in_place_is_noticed(storing):
    kernel = storing("options.own + options.n", "1", "options: tl.constexpr")
    thing = kernel.__globals__["thing"]
    assert stored(kernel, thing) == 2
    thing.own, kernel.__globals__["Base"].n = 3, 4
    assert stored(kernel, thing) == 7


def test_nothing_is_compiled_again_while_nothing_that_was_read_changes(storing, monkeypatch):
    kernel = storing("read()", "TABLE.setdefault('calls', []).append(1) or helper() * Slotted.get() * thing.shown")
    assert stored(kernel) == 1
    monkeypatch.setattr(compiler, "Compilation", None)
    kernel.__globals__["ARRAY"][0] = 5
    assert stored(kernel) == 1 and kernel.__globals__["TABLE"]["calls"] == [1]


SLOW_IF = """
for _ in range(200 if CHOICE == SLOW else 1):
    tl.atomic_add(out, 1)
"""


@pytest.fixture
def tuned(define):
    kernel = define(SLOW_IF, "out", "CHOICE: tl.constexpr", helpers="SLOW = tl.constexpr(0)")
    return lambda **options: mtiac.autotune([Config({"CHOICE": 0}), Config({"CHOICE": 1})], [], **options)(kernel)


@pytest.fixture
def choose(monkeypatch):
    """Gives the configuration that a launch uses, and how many trials it made."""
    runs, simulate = [], simulator.simulate
    monkeypatch.setattr(simulator, "simulate", lambda *args: runs.append(1) or simulate(*args))

    def launch(kernel, **keywords):
        runs.clear()
        kernel[(1,)](np.zeros(1, np.int32), **keywords)
        return kernel.best_config.kwargs["CHOICE"], len(runs) - 1

    return launch


def test_the_autotuner_chooses_again_in_other_circumstances(tuned, choose, use_settings):
    kernel = tuned()
    assert [choose(kernel), choose(kernel), choose(kernel, dram="out"), choose(kernel)] == [(1, 2), (1, 0)] * 2
    kernel.fn.__globals__["SLOW"] = tl.constexpr(1)
    assert choose(kernel) == (0, 2)
    use_settings(machine="[chip]\nrows = 2\n")
    assert choose(kernel) == (0, 2)
    kernel.cache.clear()
    assert choose(kernel) == (0, 2)


def test_a_choice_is_kept_on_disk_on_request_while_it_holds(tuned, choose):
    assert [choose(tuned(cache_results=True)) for _ in range(2)] == [(1, 2), (1, 0)]
    assert choose(tuned()) == (1, 2)
    tuned().fn.__globals__["SLOW"] = tl.constexpr(1)
    assert choose(tuned(cache_results=True)) == (0, 2)
