"""A profile as one HTML page, which has no script and loads nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from xml.etree.ElementTree import Element, tostring

from mtiac.profile import charts
from mtiac.profile.kernels import STALLS, KernelProfile, Line, Uses
from mtiac.profile.markup import Node, tag
from mtiac.profile.model import ModelProfile
from mtiac.profile.model_page import model_section
from mtiac.profile.text import (
    LEGEND,
    MEMORY_HEADS,
    NOTHING,
    cells,
    costly_remarks,
    headline,
    memory_rows,
    use_heads,
    verdict,
)

CONTEXT_LINES = 3  # of source, shown on either side of a line that has cycles


def profile_page(kernels: Sequence[KernelProfile], model: ModelProfile | None = None) -> str:
    title = f"Profile of {kernels[0].name if len(kernels) == 1 else f'{len(kernels)} kernels'}"
    style = Element("style")
    style.text = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content="default-src 'none'; style-src 'unsafe-inline'"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        style,
    )
    body = tag("body", tag("h1", title), tag("p", LEGEND if kernels else NOTHING))
    if model and not model.is_empty():
        body.append(tag("section", *model_section(model), id="model"))
    if len(kernels) > 1:
        rows: list[list[Node]] = [
            [tag("a", each.name, href=f"#kernel-{index}"), headline(each), f"{each.roofline_share:.1%}"]
            for index, each in enumerate(kernels)
        ]
        body.append(_table(["kernel", "took", "of the roofline"], rows))
    body.extend(tag("section", *_kernel(each), id=f"kernel-{index}") for index, each in enumerate(kernels))
    return f"<!DOCTYPE html>\n{tostring(tag('html', head, body, lang='en'), encoding='unicode', method='html')}\n"


def _kernel(kernel: KernelProfile) -> Iterator[Element]:
    longest = " This is the longest launch." * (len(kernel.launches) > 1)
    yield tag("h2", kernel.name, " ", tag("small", headline(kernel)))
    yield tag("div", *(tag("div", each) for each in verdict(kernel)), class_="verdict")
    hollow = "It multiplies no matrices, so it is drawn at the left, at its share of the memory's bandwidth."
    roofline = _figure("Roofline", charts.roofline(kernel), "" if kernel.macs else hollow)
    load = f"The percentage of the launch for which each PE's busiest unit was busy. Point at one for more.{longest}"
    yield tag("div", roofline, _figure("PE load", charts.pe_map(kernel.longest, kernel.machine), load), class_="pair")
    key = f"The share of the PEs on which a unit was busy (blue) or held up by memory (orange).{longest}"
    yield _figure("Timeline", charts.timeline(kernel.longest), key)
    yield tag("h3", "Units and memories")
    rows: list[list[Node]] = [[unit, *cells(kernel, uses), _bar(kernel, uses)] for unit, uses in kernel.units.items()]
    yield _table(["unit", *use_heads(kernel), ""], rows)
    yield _table(MEMORY_HEADS, memory_rows(kernel))
    yield tag("h3", "Source")
    yield from _sources(kernel)


def _figure(title: str, picture: Element, caption: str) -> Element:
    return tag("figure", tag("h3", title), picture, tag("figcaption", caption))


def _heads(heads: Sequence[str]) -> Element:
    return tag("tr", *(tag("th", head, class_=head if head in ("busy", *STALLS) else "") for head in heads))


def _table(heads: Sequence[str], rows: Sequence[Sequence[Node]]) -> Element:
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("div", tag("table", _heads(heads), *body), class_="scrolls")


def _bar(kernel: KernelProfile, uses: Uses) -> Element:
    parts = [tag("i", class_=use, style=f"width:{kernel.share(uses[use]):.2%}") for use in ("busy", *STALLS)]
    return tag("span", *parts, class_="bar")


def _sources(kernel: KernelProfile) -> Iterator[Element]:
    spent: defaultdict[Line, dict[str, Uses]] = defaultdict(dict)
    for (line, unit), uses in kernel.notable_lines().items():
        spent[line][unit] = uses
    around = range(-CONTEXT_LINES, CONTEXT_LINES + 1)
    near = {Line(line.file, line.number + offset) for line, _ in kernel.lines for offset in around}
    shown = sorted({line for line in near if line.text} | set(spent))
    remarks = costly_remarks(kernel)
    for file, lines in groupby(shown, lambda line: line.file):
        rows = [row for line in lines for row in _source_rows(kernel, line, spent[line], remarks.get(line, []))]
        heads = _heads(["line", "source", "unit", *use_heads(kernel), ""])
        table = tag("table", tag("caption", file or "Code of no line"), heads, *rows, class_="source")
        yield tag("div", table, class_="scrolls")


def _source_rows(kernel: KernelProfile, line: Line, units: dict[str, Uses], remarks: list[str]) -> Iterator[Element]:
    spans = max(len(units), 1)
    source = tag("td", tag("code", line.text), *(tag("div", each, class_="remark") for each in remarks), rowspan=spans)
    start = [tag("td", str(line.number), rowspan=spans), source]
    if not units:
        yield tag("tr", *start, tag("td", colspan=len(use_heads(kernel)) + 2), class_="quiet")
    for index, (unit, uses) in enumerate(units.items()):
        row = [*(tag("td", cell) for cell in (unit, *cells(kernel, uses))), tag("td", _bar(kernel, uses))]
        yield tag("tr", *row) if index else tag("tr", *start, *row, class_="first")
