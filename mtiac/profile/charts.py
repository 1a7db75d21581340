"""The page's three pictures, in SVG. `page.css` colours them."""

from collections.abc import Iterator
from math import ceil, floor, log2, log10
from xml.etree.ElementTree import Element

from mtiac.profile.kernels import MEMORIES, UNITS, KernelProfile, Launch, bandwidth, pes_used
from mtiac.profile.markup import tag
from mtiac.target.machine import Machine

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 540, 12, 300  # of the roofline's axes
_CELL = 40
_LABELS, _TIME, _TRACK = 84, 900, 30  # the timeline's two widths, and the height of a track
_NO_PRODUCTS = 0.25  # the intensity at which a kernel without any is drawn


def _svg(label: str, width: float, height: float, *parts: Element) -> Element:
    return tag("svg", *parts, viewBox=f"0 0 {width} {height}", role="img", aria_label=label)


def _text(text: str, x: float, y: float, anchor: str = "middle", **attributes: str) -> Element:
    return tag("text", text, x=x, y=y, text_anchor=anchor, **attributes)


def _points(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _power(exponent: int) -> str:
    """A power of two."""
    if exponent < 0:
        return f"1/{2**-exponent}"
    thousands = min(exponent // 10, 3)
    return f"{2 ** (exponent - 10 * thousands)}{('', 'K', 'M', 'G')[thousands]}"


def roofline(kernel: KernelProfile) -> Element:
    """Multiply-accumulates a cycle against those a byte, where the bytes are of the memory that needs longer."""
    machine, memory = kernel.machine, max(MEMORIES, key=kernel.least.__getitem__)
    peak = machine.dpe.fp16_macs_per_cycle * pes_used(kernel.longest)
    if kernel.macs:
        peak = kernel.macs / kernel.least["dpe"]
    size = max(kernel.compulsory[memory], 1)
    intensity = kernel.macs / size or _NO_PRODUCTS
    rate = intensity * size / kernel.cycles
    ridges = {each: peak / bandwidth(machine, each) for each in MEMORIES}
    left, right = (
        floor(log2(min(intensity, 0.25, *ridges.values()))) - 1,
        ceil(log2(max(intensity, *ridges.values()))) + 2,
    )
    low, high = floor(log2(min(rate, 2**left * bandwidth(machine, "dram")))) - 1, ceil(log2(peak)) + 1

    def at(x: float, y: float) -> tuple[float, float]:
        across, up = (log2(x) - left) / (right - left), (log2(y) - low) / (high - low)
        return _LEFT + across * (_RIGHT - _LEFT), _BOTTOM - up * (_BOTTOM - _TOP)

    parts = [_text("multiply-accumulates a compulsory byte", (_LEFT + _RIGHT) / 2, _BOTTOM + 34)]
    parts += [_text("multiply-accumulates a cycle", -(_TOP + _BOTTOM) / 2, 12, transform="rotate(-90)")]
    for exponent in range(left, right + 1, ceil((right - left) / 8)):
        x, _ = at(2**exponent, 1)
        parts += [tag("line", x1=x, x2=x, y1=_TOP, y2=_BOTTOM, class_="grid"), _text(_power(exponent), x, _BOTTOM + 16)]
    for exponent in range(low, high + 1, ceil((high - low) / 8)):
        _, y = at(1, 2**exponent)
        parts += [tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid")]
        parts += [_text(_power(exponent), _LEFT - 6, y + 4, "end")]
    for each, ridge in ridges.items():
        roof = [at(2**left, 2**left * peak / ridge), at(ridge, peak), at(2**right, peak)]
        parts += [tag("polyline", points=_points(roof), class_="roof" if each == memory else "roof other")]
        x, y = at(ridge / 4, peak / 4)
        parts += [_text(each.upper(), x - 8, y - 4, "end")]
    parts += [_text("DPE", _RIGHT - 4, at(1, peak)[1] - 6, "end")]

    (x, y), (_, roof_y) = at(intensity, rate), at(intensity, min(peak, intensity * bandwidth(machine, memory)))
    parts += [tag("line", x1=x, x2=x, y1=y, y2=roof_y, class_="gap")]
    parts += [tag("circle", cx=x, cy=y, r=5, class_="kernel" if kernel.macs else "kernel hollow")]
    parts += [_text(f"{kernel.roofline_share:.1%}", x + 8, y + 15, "start", class_="strong")]
    return _svg("Roofline", _RIGHT + 20, _BOTTOM + 40, *parts)


def pe_map(launch: Launch, machine: Machine) -> Element:
    """A PE's load is the share of the launch for which its busiest unit was busy."""
    cells = []
    for pe, finish in enumerate(launch["pe_cycles"]):
        shares = {unit: busy[pe] / launch["cycles"] for unit, busy in launch["timeline"]["busy_by_pe"].items()}
        load, (row, column) = max(shares.values()), divmod(pe, machine.chip.columns)
        uses = ", ".join(f"{unit} {shares[unit]:.0%}" for unit in UNITS if unit in shares)
        hint = tag("title", f"PE {pe}, done at cycle {finish:,}: {uses}" if finish else f"PE {pe} took no part")
        x, y = column * _CELL, row * _CELL
        square = tag("rect", x=x + 1, y=y + 1, width=_CELL - 2, height=_CELL - 2, rx=3, fill_opacity=0.06 + 0.94 * load)
        label = _text(f"{100 * load:.0f}", x + _CELL / 2, y + _CELL / 2 + 4, class_="on-full" if load > 0.6 else "")
        cells.append(tag("g", hint, square, label, class_="pe"))
    return _svg("Load of each PE", machine.chip.columns * _CELL, machine.chip.rows * _CELL, *cells)


def timeline(launch: Launch) -> Element:
    """A track for each unit, filled as high as the share of the PEs on which it was busy."""
    cycles, busy = launch["cycles"], launch["timeline"]["busy"]
    units = [unit for unit in UNITS if unit in busy]
    parts = [part for index, unit in enumerate(units) for part in _track(launch, unit, (index + 1) * (_TRACK + 6))]
    bottom, magnitude = len(units) * (_TRACK + 6), 10 ** floor(log10(cycles / 4 + 1))
    for tick in range(0, cycles + 1, next(n * magnitude for n in (1, 2, 5, 10) if n * magnitude * 10 > cycles)):
        x = _LABELS + tick / cycles * _TIME
        parts += [tag("line", x1=x, x2=x, y1=bottom, y2=bottom + 5, class_="gap"), _text(f"{tick:,}", x, bottom + 18)]
    return _svg("Timeline", _LABELS + _TIME + 36, bottom + 24, *parts, _text("cycle", _LABELS - 24, bottom + 18, "end"))


def _track(launch: Launch, unit: str, bottom: float) -> Iterator[Element]:
    cycles, width, busy = launch["cycles"], launch["timeline"]["bin_cycles"], launch["timeline"]["busy"][unit]
    held_up = map(sum, zip(busy, launch["timeline"]["memory"].get(unit, [0] * len(busy)), strict=True))
    yield _text(unit, _LABELS - 8, bottom - _TRACK / 2 + 4, "end")
    yield tag("rect", x=_LABELS, y=bottom - _TRACK, width=_TIME, height=_TRACK, class_="track")
    for kind, bins in (("memory", held_up), ("busy", busy)):
        outline = [(0.0, 0.0)]
        for index, used in enumerate(bins):
            start, stop = index * width, min((index + 1) * width, cycles)
            share = min(used / (stop - start) / pes_used(launch), 1)
            outline += [(start, share), (stop, share)]
        points = [(_LABELS + time / cycles * _TIME, bottom - share * _TRACK) for time, share in [*outline, (cycles, 0)]]
        yield tag("polygon", points=_points(points), class_=kind)
