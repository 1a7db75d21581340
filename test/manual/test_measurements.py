"""The page of measurements: how a benchmark writes it, and what the README may quote from it."""

import re
import runpy

import pytest
from pagetools.pages import DOCS, ROOT

_, *SECTIONS = (DOCS / "measurements.md").read_text(encoding="utf-8").split("\n## ")
BEFORE = "# Page\n\nWords.\n\n## One\n\n`a`\n\nold\n\n### Part\n\nold\n\n## Two\n\n`b`\n\nkept\n"


@pytest.fixture
def tools(tmp_path):
    """The module's names, with a page of the test's own."""
    names = runpy.run_path(str(ROOT / "benchmarks" / "measurements.py"))["publish"].__globals__
    names["PAGE"] = tmp_path / "page.md"
    names["PAGE"].write_text(BEFORE, encoding="utf-8")
    return names


@pytest.mark.parametrize(
    ("title", "whole", "after"),
    [
        ("One", True, BEFORE.replace("`a`\n\nold\n\n### Part\n\nold", "`c`\n\nnew")),
        ("Three", True, BEFORE + "\n## Three\n\n`c`\n\nnew\n"),
        ("One", False, BEFORE),
    ],
)
def test_a_whole_run_rewrites_its_own_section_alone(tools, capsys, title, whole, after):
    tools["publish"](title, "c", "\n    new\n", whole=whole)
    assert tools["PAGE"].read_text(encoding="utf-8") == after
    assert "new" in capsys.readouterr().out


def test_numbers_are_formatted_and_set_to_the_right(tools):
    rows = [("x", 12345, 0.5, "7%")]
    assert tools["table"]("abcd", rows).splitlines()[1:] == ["| --- | --: | --: | --: |", "| x | 12,345 | 0.50 | 7% |"]


@pytest.mark.parametrize("section", SECTIONS, ids=lambda each: each.partition("\n")[0])
def test_a_section_starts_with_its_command_and_has_no_target_column(section):
    script = re.match(r".*\n\n`.*?\b(benchmarks/\S+\.py)", section)
    assert script and (ROOT / script[1]).exists()
    assert not re.search(r"(?im)^\|.*\btarget\b.*\n\| ?-", section)


@pytest.mark.parametrize("page", ["README.md", "docs/silicon.md"])
def test_the_figures_that_a_page_links_are_the_measured_ones(page):
    titles = (each.partition("\n")[0].lower() for each in SECTIONS)
    by_anchor = dict(zip((re.sub(r"[^\w\- ]", "", each).replace(" ", "-") for each in titles), SECTIONS, strict=True))
    links = re.findall(r"\[([^]]*)\]\((?:docs/)?measurements\.md#(.*?)\)", (ROOT / page).read_text(encoding="utf-8"))
    figures = re.compile(r"\d+(?:[,.]\d+)*%?")
    assert links
    for words, anchor in links:
        assert set(figures.findall(words)) <= set(figures.findall(by_anchor[anchor])), words
