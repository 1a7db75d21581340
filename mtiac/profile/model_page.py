"""A model's part of the HTML profile: its launches on a timeline and on a roofline, and its modules."""

from collections.abc import Iterator, Sequence
from math import ceil, floor, log10, sqrt
from xml.etree.ElementTree import Element

from mtiac.profile.kernels import MEMORIES, Launch, bandwidth
from mtiac.profile.markup import tag
from mtiac.profile.model import MODULE_HEADS, ModelProfile
from mtiac.profile.modules import bounds_of, microseconds, name_of, shapes_of
from mtiac.profile.wording import rounded
from mtiac.target.machine import Machine

_LABELS, _TIME, _TRACK = 84, 900, 26  # the timeline's two widths, and the height of a track
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 760, 12, 330  # of the roofline's axes
_COLOURS = {"dram": "memory", "sram": "data", "dpe": "busy", "se": "room", "vector": "issue", "mlu": "peers"}


def model_section(model: ModelProfile) -> Iterator[Element]:
    yield tag("h2", "The model")
    yield tag("p", model.verdict(), tag("br"), model.headline(), class_="verdict")
    if launches := model.launches:
        caption = "Each launch, on the track of what bounds it. Point at one for its module."
        yield tag("figure", tag("h3", "Launches"), _timeline(launches, model.machine), tag("figcaption", caption))
    if computing := [each for each in launches if each["flops"] and each["bytes"]["sram"]]:
        caption = "Each launch against the bytes of the memory that it keeps busier. A dot's area is its time."
        yield tag("figure", tag("h3", "Roofline"), _roofline(computing, model.machine), tag("figcaption", caption))
    rows = [tag("tr", *(tag("td", cell) for cell in row)) for row in model.cells(model.modules)]
    yield tag("h3", "Modules")
    yield tag("div", tag("table", tag("tr", *(tag("th", each) for each in MODULE_HEADS)), *rows), class_="scrolls")
    yield from (tag("p", str(each)) for each in model.fallbacks)


def _text(text: str, x: float, y: float, anchor: str = "middle", **attributes: str) -> Element:
    return tag("text", text, x=x, y=y, text_anchor=anchor, **attributes)


def _mark(shape: str, launch: Launch, **place: float) -> Element:
    hint = f"{name_of(launch)}: {launch['kernel']}, {shapes_of(launch)}, {launch['microseconds']:,.1f} us"
    colour = _COLOURS.get(launch["bound"], "dependency")
    return tag(shape, tag("title", f"{hint}, bound by {launch['bound']}"), class_=f"launch {colour}", **place)


def _timeline(launches: Sequence[Launch], machine: Machine) -> Element:
    cycles, parts = launches[-1]["start"] + launches[-1]["cycles"], []
    tops = {bound: index * (_TRACK + 6) for index, bound in enumerate(bounds_of(launches))}
    for bound, top in tops.items():
        parts += [_text(bound, _LABELS - 8, top + _TRACK / 2 + 4, "end")]
        parts += [tag("rect", x=_LABELS, y=top, width=_TIME, height=_TRACK, class_="track")]
    for each in launches:
        x, width = _LABELS + each["start"] / cycles * _TIME, each["cycles"] / cycles * _TIME
        parts.append(_mark("rect", each, x=x, y=tops[each["bound"]], width=max(width - 0.5, 0.5), height=_TRACK))
    bottom, total = len(tops) * (_TRACK + 6), microseconds(cycles, machine)
    step = next(each for n in (1, 2, 5, 10) if (each := n * 10 ** floor(log10(total / 8))) >= total / 8)
    for tick in range(floor(total / step) + 1):
        x = _LABELS + tick * step / total * _TIME
        parts += [tag("line", x1=x, x2=x, y1=bottom - 6, y2=bottom, class_="gap")]
        parts += [_text(f"{tick * step:,.10g}", x, bottom + 14)]
    parts.append(_text("us", _LABELS - 24, bottom + 14, "end"))
    return tag("svg", *parts, viewBox=f"0 0 {_LABELS + _TIME + 36} {bottom + 20}", role="img", aria_label="Timeline")


def _roofline(launches: Sequence[Launch], machine: Machine) -> Element:
    """FLOPs a second against FLOPs a byte. The roof is the DPEs' rate in FP16."""
    second = machine.chip.clock_ghz * 1e9
    peak = 2 * machine.dpe.fp16_macs_per_cycle * machine.chip.pes * second
    ridges = {memory: peak / (bandwidth(machine, memory) * second) for memory in MEMORIES}
    points = [(_intensity(each, machine), each["flops"] / each["cycles"] * second) for each in launches]
    across, up = [*(x for x, _ in points), *ridges.values()], [*(y for _, y in points), peak]
    left, right = floor(log10(min(across))), ceil(log10(2 * max(across)))
    low = floor(log10(min(*up, 10**left * peak / max(ridges.values()))))
    high = ceil(log10(2 * max(up)))

    def at(x: float, y: float) -> tuple[float, float]:
        shares = (log10(x) - left) / (right - left), (log10(y) - low) / (high - low)
        return _LEFT + shares[0] * (_RIGHT - _LEFT), _BOTTOM - shares[1] * (_BOTTOM - _TOP)

    parts = [_text("FLOPs a byte", (_LEFT + _RIGHT) / 2, _BOTTOM + 34)]
    parts += [_text("FLOPs a second", -(_TOP + _BOTTOM) / 2, 12, transform="rotate(-90)")]
    for exponent in range(left, right + 1):
        x, _ = at(10**exponent, 1)
        parts += [tag("line", x1=x, x2=x, y1=_TOP, y2=_BOTTOM, class_="grid")]
        parts += [_text(f"{10**exponent:,g}", x, _BOTTOM + 16)]
    for exponent in range(low, high + 1):
        _, y = at(1, 10**exponent)
        parts += [tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, class_="grid")]
        parts += [_text(rounded(10**exponent), _LEFT - 6, y + 4, "end")]
    for memory, ridge in ridges.items():
        roof = [at(10**left, 10**left * peak / ridge), at(ridge, peak), at(10**right, peak)]
        parts += [tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in roof), class_="roof")]
        x, y = at(ridge / 3, peak / 3)
        parts += [_text(memory.upper(), x - 8, y - 4, "end")]
    parts += [_text("DPE", _RIGHT - 4, at(1, peak)[1] - 6, "end")]
    longest = max(each["cycles"] for each in launches)
    for launch, point in sorted(zip(launches, points, strict=True), key=lambda pair: -pair[0]["cycles"]):
        x, y = at(*point)
        parts.append(_mark("circle", launch, cx=x, cy=y, r=max(12 * sqrt(launch["cycles"] / longest), 2.5)))
    return tag("svg", *parts, viewBox=f"0 0 {_RIGHT + 20} {_BOTTOM + 40}", role="img", aria_label="Roofline")


def _intensity(launch: Launch, machine: Machine) -> float:
    memory = max(MEMORIES, key=lambda each: launch["bytes"][each] / bandwidth(machine, each))
    return float(launch["flops"] / launch["bytes"][memory])
