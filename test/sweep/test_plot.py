"""What the figure shows."""

import math

import pytest

from mtiac.sweep.plot import figure_of, plot


def rows_of(names, *lines):
    """Each line is a point's values and then its cycles, or None if it failed."""
    return [
        (dict(zip(names, values, strict=True)), {"cycles": str(cycles), "error": "" if cycles else "failed"})
        for *values, cycles in lines
    ]


def test_a_machine_key_gives_a_line_for_each_configuration_with_gaps_for_failures():
    lines = ("64", "131072", 900), ("64", "65536", 950), ("128", "131072", 700), ("128", "65536", None)
    figure = figure_of("kernel", rows_of(["BLOCK", "local.bytes"], *lines), ["local.bytes"])
    [axes], [legend] = figure.axes, figure.legends
    drawn = {text.get_text(): list(line.get_ydata()) for text, line in zip(legend.texts, axes.lines, strict=True)}
    assert drawn == {"BLOCK=64": [950, 900], "BLOCK=128": [pytest.approx(math.nan, nan_ok=True), 700]}
    assert [each.get_text() for each in axes.get_xticklabels()] == ["64 KB", "128 KB"]
    assert "1 of 4 points failed" in figure.get_supxlabel()


def test_a_second_machine_key_gives_panels():
    keys = ["chip.rows", "sram.latency"]
    figure = figure_of("kernel", rows_of(keys, ("4", "1", 9), ("8", "1", 5), ("4", "2", 10), ("8", "2", 6)), keys)
    drawn = {axes.get_title(): list(axes.lines[0].get_ydata()) for axes in figure.axes}
    assert drawn == {"sram.latency=1": [9, 5], "sram.latency=2": [10, 6]}


def test_configurations_alone_give_bars_with_the_fastest_first():
    rows = rows_of(["BLOCK"], ("64", 900), ("128", 700), ("100", None))
    [axes] = figure_of("kernel", rows, []).axes
    names = [each.get_text() for each in axes.get_yticklabels()]
    assert names == ["BLOCK=128", "BLOCK=64"] and [bar.get_width() for bar in axes.patches] == [700, 900]
    assert plot("kernel", rows, [], ".PNG").startswith(b"\x89PNG")
