"""Draws a sweep: a line for each configuration over a machine's parameter, or else a bar for each."""

import io
from collections.abc import Mapping, Sequence
from math import ceil, inf, nan
from pathlib import Path
from typing import Any

from mtiac.sweep.axes import Point, label
from mtiac.sweep.table import Row
from mtiac.target.errors import MtiacError

FORMATS = (".png", ".svg", ".pdf")
MAX_BARS, MAX_PANELS = 30, 16
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b")
MARKERS = "osD^vPX*"
GREY = "#c4c4c4"

Times = Mapping[str, float]  # by the value on the horizontal axis; NaN where the point failed


def check_plot(path: Path) -> None:
    """Refuse now what could not be drawn after the sweep."""
    if path.suffix.lower() not in FORMATS:
        raise MtiacError(f"--plot takes a file whose name ends in one of {', '.join(FORMATS)}, not {path.name}")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise MtiacError("--plot needs Matplotlib; run: pip install 'mtiac[plot]'") from None


def plot(kernel: str, rows: Sequence[tuple[Point, Row]], machine_keys: Sequence[str], suffix: str) -> bytes:
    """At least one of the rows must not have failed."""
    from matplotlib import rc_context

    with rc_context({"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}):
        figure_of(kernel, rows, machine_keys).savefig(file := io.BytesIO(), format=suffix[1:].lower(), dpi=130)
    return file.getvalue()


def figure_of(kernel: str, rows: Sequence[tuple[Point, Row]], machine_keys: Sequence[str]) -> Any:
    from matplotlib.figure import Figure

    first = rows[0][0]
    varied = [name for name in first if any(point[name] != first[name] for point, _ in rows)]
    unit = "microseconds" if "chip.clock_ghz" in varied else "cycles"
    times = [({name: point[name] for name in varied}, nan if row["error"] else float(row[unit])) for point, row in rows]
    figure = Figure(layout="constrained")
    keys = [name for name in machine_keys if name in varied]
    notes = _lines(figure, times, keys, unit) if keys else _bars(figure, times, unit)
    if failures := sum(bool(row["error"]) for _, row in rows):
        notes.append(f"{failures} of {len(rows)} points failed")
    fixed = label({name: value for name, value in first.items() if name not in varied})
    figure.suptitle(f"{kernel} {fixed}".strip(), fontweight="bold", wrap=True)
    figure.supxlabel("; ".join(["On the model, not on silicon", *notes]), fontsize=8, color="#555555")
    return figure


def _bars(figure: Any, times: Sequence[tuple[Point, float]], unit: str) -> list[str]:
    ranked = sorted((time, label(point)) for point, time in times if time < inf)
    shown = ranked[:MAX_BARS]
    figure.set_size_inches(6 + 0.075 * max(len(name) for _, name in shown), 1.5 + 0.28 * len(shown))
    axes = figure.subplots()
    colours = [COLOURS[0] if time == shown[0][0] else GREY for time, _ in shown]
    bars = axes.barh(range(len(shown)), [time for time, _ in shown], color=colours, tick_label=[n for _, n in shown])
    axes.bar_label(bars, [_number(time) for time, _ in shown], padding=3)
    axes.margins(x=0.15, y=0.02)
    axes.invert_yaxis()
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(lambda value, _: _number(value))
    axes.set_xlabel(f"{unit} (fewer is better)")
    return [f"the fastest {MAX_BARS} of {len(ranked)} are shown"] * (len(ranked) > MAX_BARS)


def _lines(figure: Any, times: Sequence[tuple[Point, float]], keys: Sequence[str], unit: str) -> list[str]:
    """The first key is the horizontal axis, and each setting of the others gets a panel."""
    across, *others = keys
    panels: dict[str, dict[str, dict[str, float]]] = {}
    for point, time in times:
        config = label({name: value for name, value in point.items() if name not in keys})
        panels.setdefault(label({name: point[name] for name in others}), {}).setdefault(config, {})[point[across]] = (
            time
        )
    ticks = sorted({point[across] for point, _ in times}, key=float)
    ranked, shown = _ranked(list(panels.values())), list(panels)[:MAX_PANELS]
    named = ranked[: len(COLOURS)]
    columns = len(shown) if len(shown) <= 3 else min(ceil(len(shown) ** 0.5), 4)
    rows, legend_inches = ceil(len(shown) / columns), 0.075 * max(map(len, named)) + 0.7 * bool(named[0])
    figure.set_size_inches(max(3.4 * columns, 5.2) + 0.6 + legend_inches, 2.8 * rows + 1.2)
    grid = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for number, (axes, title) in enumerate(zip(grid, shown, strict=False)):
        for config in ranked:
            values = [panels[title].get(config, {}).get(tick, nan) for tick in ticks]
            axes.plot(values, **_style(named.index(config) if config in named else None))
        axes.set_xticks(range(len(ticks)), [_tick(across, tick) for tick in ticks], rotation=45 * (len(ticks) > 6))
        axes.set_xlim(-0.3, len(ticks) - 0.7)
        axes.set_title(title, fontsize=9, wrap=True)
        axes.set(xlabel=across, ylabel="" if number % columns else f"{unit} (fewer is better)")
        axes.grid(axis="y", color="#e8e8e8")
    for axes in grid[len(shown) :]:
        axes.remove()
    _scale(grid[0], [time for _, time in times if 0 < time < inf])
    if named[0]:
        labels = [*named, *[f"{len(ranked) - len(named)} others"] * (len(ranked) > len(named))]
        figure.legend(grid[0].lines[: len(labels)], labels, loc="outside right center", frameon=False)
    return [f"{MAX_PANELS} of {len(panels)} panels are shown"] * (len(panels) > MAX_PANELS)


def _ranked(panels: Sequence[Mapping[str, Times]]) -> list[str]:
    """The configurations by how near each comes to the best on any machine, and then on all."""
    ratios: dict[str, list[float]] = {config: [] for panel in panels for config in panel}
    for panel in panels:
        for tick in {tick for line in panel.values() for tick in line}:
            found = {config: line[tick] for config, line in panel.items() if 0 < line.get(tick, nan) < inf}
            for config, time in found.items():
                ratios[config].append(time / min(found.values()))
    score = {config: (min(each), sum(each) / len(each)) if each else (inf, inf) for config, each in ratios.items()}
    return sorted(ratios, key=score.__getitem__)


def _style(rank: int | None) -> dict[str, Any]:
    if rank is None:
        return {"color": GREY, "marker": ".", "linewidth": 0.8, "zorder": 1.9}
    # Hollow markers, so that lines which coincide can still be told apart.
    return {"color": COLOURS[rank], "marker": MARKERS[rank], "fillstyle": "none", "zorder": 3 - rank / 10}


def _scale(axes: Any, times: Sequence[float]) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    if times and max(times) > 8 * min(times):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(times) < 1000 * min(times) else (1,)))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, 1.08 * max(times, default=1))
    axes.yaxis.set_major_formatter(lambda value, _: _number(value))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def _tick(key: str, value: str) -> str:
    for unit, size in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if key.endswith(".bytes") and float(value) % size == 0:
            return f"{int(value) // size} {unit}"
    return value
