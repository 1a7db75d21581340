"""The README and the pages of docs/, and what they hold."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[3]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


@dataclass(frozen=True)
class Block:
    """Fenced code."""

    language: str
    text: str
    lines: slice  # of the page, without the fences
    is_exempt: bool


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    tokens = _tokens(page)
    return [
        Block(each.info, each.content, slice(each.map[0] + 1, each.map[1] - 1), "<!-- not run: " in previous.content)
        for previous, each in pairwise(tokens)
        if each.type == "fence"
    ]


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def links_of(page):
    return [
        each.attrs.get("href") or each.attrs["src"] for each in _inline(page) if each.type in ("link_open", "image")
    ]


def code_spans_of(page):
    return [each.content for each in _inline(page) if each.type == "code_inline"]


def anchors_of(page):
    """Those that GitHub gives the headings."""
    tokens = _tokens(page)
    titles = [tokens[index + 1].content for index, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
