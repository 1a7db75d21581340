"""How much MTIA-2i's assumed parameters matter: mtiac run benchmarks/silicon/assumptions.py [NAME...] [--results FILE]

It asks of three suites what `mtiac sensitivity` asks of a script, but in one process, so that inputs are made once.
The production kernels must have been downloaded, by benchmarks/production/install.py.
"""

import argparse
import io
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import mtiac.language as tl
from mtiac.runtime import hooks
from mtiac.runtime.launching.history import collected
from mtiac.runtime.settings import active_settings
from mtiac.runtime.tuning.trials import Trials
from mtiac.sim.interface import Report
from mtiac.sweep.sensitivity import ALL_BETTER, ALL_WORSE, DOUBLED, HALVED, Sensitivity, changes_of
from mtiac.target.builtin import DEFAULT
from mtiac.target.machine import default_machine

BENCHMARKS = Path(__file__).parents[1]
sys.path[:0] = [str(BENCHMARKS), str(BENCHMARKS / "workloads"), str(BENCHMARKS / "production")]

import cases  # noqa: E402
import kernels  # noqa: E402
import layer  # noqa: E402
import problems  # noqa: E402
from measurements import publish, table  # noqa: E402

Timer = Callable[[], int]  # gives the cycles on the machine in force
CHANGES = changes_of(default_machine(), DEFAULT)
SHOWN = 0.02  # the least that a parameter must move a suite, or a fifth of what it must move one case

METHOD = """
    Each assumed parameter of `mtia-2i` is halved and doubled by itself; a dash is a value that the model cannot take.
    Then all are set for the better at once, and for the worse. A suite's figure is the change in the geometric mean
    of its cycles. Kernels are compiled again where [the compiler reads the parameter](sweeps.md#other-chips), and
    the library plans again, but no kernel's blocks are tuned again. The decoder layer is one of Llama 3.2 1B under
    `torch.compile`, on a cold device, with 512 tokens of context.
"""


def trial(launch: Callable[[], object]) -> Report:
    """Timing only, and with its stores undone."""
    with Trials(jobs=1) as trials:
        [(_, outcome)] = trials.measure([launch])
    if isinstance(outcome, Exception):
        raise outcome
    return outcome[-1]


def timer_of(launch: Callable[[], object]) -> Timer:
    """It is not simulated again for a change to a part of the chip that it does not use."""
    own = trial(launch)
    used = {"re.": own.busy["dpe"] + own.busy["re"], "mlu.": own.busy["mlu"], "vector.": own.busy["vector"]}
    used |= dict.fromkeys(("dram.", "sram.line"), own.bytes["dram"])
    unused = tuple(part for part, amount in used.items() if not amount)

    def cycles() -> int:
        is_the_same = all(key.startswith(unused) for key in active_settings().machine_keys)
        return (own if is_the_same else trial(launch)).cycles

    return cycles


def workload(name: str) -> Timer:
    problems.rng.bit_generator.state = np.random.default_rng(7).bit_generator.state  # as in a process of its own
    problem = problems.WORKLOADS[name][0]()
    arguments = {key: getattr(tl, value) if key == "ACC" else value for key, value in problem.args.items()}
    launch = getattr(kernels, problem.kernel)[problem.grid]
    return timer_of(partial(launch, **arguments, dram=list(problem.dram)))


def production(name: str) -> Timer:
    """The case runs once and checks itself; its scored launch is then made again."""
    launches: dict[int, Callable[[], object]] = {}  # by the number of reports before it

    def keep(kernel: Any, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        launches.setdefault(len(reports), partial(kernel.run, *args, grid=grid, warmup=False, **kwargs))

    hooks.before_launch.add(keep)
    with collected() as reports, redirect_stdout(io.StringIO()):
        scored = cases.run(name).kernel
    hooks.before_launch.remove(keep)
    return timer_of(launches[max(at for at, each in enumerate(reports) if each.kernel == scored)])


SUITES: dict[str, dict[str, Callable[[], Timer]]] = {
    "Workloads": {name: partial(workload, name) for name in problems.WORKLOADS},
    "Production kernels": {name: partial(production, name) for name in cases.CASES},
    "Layer, prefill": {"prefill": partial(layer.timer, layer.LLAMA_3_1B, 512, 512)},
    "Layer, decode": {"decode": partial(layer.timer, layer.LLAMA_3_1B, 1, 512)},
}


def measure(prepare: Callable[[], Timer]) -> dict[str, int]:
    settings, timer, cycles = active_settings(), prepare(), {}
    for change, keys in CHANGES.items():
        replace(settings, machine_keys=keys).activate()
        cycles[" ".join(change)] = timer()
    settings.activate()
    return cycles


def mean_of(suite: Sequence[Sensitivity]) -> Sensitivity:
    return Sensitivity({change: round(geometric_mean(each.cycles[change] for each in suite)) for change in CHANGES})


def section(found: dict[str, Sensitivity]) -> Iterator[str]:
    means = {title: mean_of([found[name] for name in suite]) for title, suite in SUITES.items()}
    ranges = []
    for title, mean in means.items():
        alone = " to ".join(map(mean.percent, mean.extremes(together=False)))
        causes = ", ".join(f"`{key}`" for key in mean.keys()[:3])
        ranges.append((title, alone, f"{mean.percent(ALL_BETTER)} to {mean.percent(ALL_WORSE)}", causes))
    yield METHOD
    yield table(("Suite", "One at a time", "All at once", "Moved most by"), ranges)

    rows, keys = [], next(iter(means.values())).keys()
    for key in sorted(keys, key=lambda key: -max(each.swing(key) for each in means.values())):
        worst = max(found, key=lambda name: found[name].swing(key))
        if max(each.swing(key) for each in means.values()) >= SHOWN or found[worst].swing(key) >= 5 * SHOWN:
            *suites, case = (
                f"{x.percent((key, HALVED))}, {x.percent((key, DOUBLED))}" for x in (*means.values(), found[worst])
            )
            rows.append((f"`{key}`", *suites, f"`{worst}` {case}"))
    yield (
        f"Each pair below is for the parameter halved, and doubled. The other {len(keys) - len(rows)} move no suite by "
        f"{SHOWN:.0%}, and no case by {5 * SHOWN:.0%}."
    )
    yield table(("Parameter", *SUITES, "The case that it moves most"), rows)


def main() -> None:
    every = {name: prepare for suite in SUITES.values() for name, prepare in suite.items()}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--results", type=Path, metavar="FILE", help="keep the cycles here, and resume from it")
    options = parser.parse_args()
    if unknown := set(options.names) - set(every):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    results = json.loads(options.results.read_text()) if options.results and options.results.exists() else {}
    cases.prepare()
    found = {}
    for name in options.names or every:
        if name not in results:
            start, results[name] = time.process_time(), measure(every[name])
            print(f"{name}: {time.process_time() - start:.0f} s", file=sys.stderr, flush=True)
            if options.results:
                options.results.write_text(json.dumps(results))
        found[name] = Sensitivity({change: results[name][" ".join(change)] for change in CHANGES})
        if options.names:
            print(name, *found[name].lines(default_machine()), sep="\n")
    if not options.names:
        publish("What rests on assumptions", "mtiac run benchmarks/silicon/assumptions.py", *section(found))


if __name__ == "__main__":
    main()
