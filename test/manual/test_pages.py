"""The manual's code runs and prints what it shows, its generated parts are current, and what it points to exists."""

import ast
import difflib
import re
from urllib.parse import urlsplit

import pytest
from pagetools.generated import SECTIONS, regenerated
from pagetools.pages import DOCS, PAGES, ROOT, anchors_of, blocks_of, code_spans_of, links_of
from pagetools.running import file_of, follow, missing_for
from pagetools.signatures import signature_of

from mtiac import ops
from mtiac.cli import main


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each_of([page for page in PAGES if blocks_of(page)])
def test_the_code_runs_and_prints_what_is_shown(page, tmp_path):
    if missing := missing_for(page):
        pytest.skip(f"needs {missing}")
    for output in follow(page, tmp_path):
        changes = "\n".join(difflib.ndiff(output.shown, output.printed))
        assert output.is_current(), f"$ {output.command}\n{changes}\nIf that is right: make docs PAGES={page}"


@each_of(list(SECTIONS))
def test_the_generated_sections_are_current(page):
    assert regenerated(page) == page.read_text(encoding="utf-8"), f"run: make docs PAGES={page}"


def test_every_generated_section_is_on_a_page():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert set(re.findall(r"<!-- generated: (.*) -->", text)) == {name for each in SECTIONS.values() for name in each}


@each_of(PAGES)
def test_links_lead_somewhere(page):
    def is_broken(link):
        target = page.parent / link.path if link.path else page
        return not target.exists() or bool(link.fragment and link.fragment not in anchors_of(target))

    assert [each.geturl() for each in map(urlsplit, links_of(page)) if not each.scheme and is_broken(each)] == []


@each_of(PAGES)
def test_the_paths_that_are_named_exist(page):
    code = " ".join([*code_spans_of(page), *(each.text for each in blocks_of(page) if each.language == "sh")])
    paths = re.findall(r"(?<![\w/.])(?:mtiac|dialects|passes|sim|test|docs|examples|benchmarks)/[\w./-]*", code)
    made = {file_of(each) for each in blocks_of(page) if each.language != "diff"}
    assert [path for path in paths if not (ROOT / path).exists() and path not in made] == []


def test_the_readme_links_every_page():
    assert {ROOT / urlsplit(link).path for link in links_of(ROOT / "README.md")} >= set(PAGES[1:])


def test_the_flags_that_are_named_exist():
    flags = {flag for each in (main, *main.commands.values()) for one in each.params for flag in one.opts}
    spans = [span for page in PAGES for span in code_spans_of(page) if re.match(r"--\w|mtiac (?!.*\.py )", span)]
    assert set(re.findall(r"(?<![\w-])--\w[-\w]*", " ".join(spans))) - flags - {"--help"} == set()


def test_the_librarys_page_has_every_signature():
    shown = [span for span in code_spans_of(DOCS / "ops.md") if span.startswith("ops.")]
    real = [f"ops.{name}{signature_of(getattr(ops, name))}".replace(", **keywords", "") for name in ops.__all__]
    assert sorted(map(ast.dump, map(as_definition, shown))) == sorted(map(ast.dump, map(as_definition, real)))


def as_definition(call):
    return ast.parse(f"def {call.removeprefix('ops.')}: ...")


def test_the_remarks_that_the_porting_guide_quotes_are_the_compilers():
    table = (DOCS / "porting.md").read_text(encoding="utf-8").partition("| Remark |")[2].partition("\n\n")[0]
    quoted = re.findall(r"(?m)^\| `(.*?)`", table)
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "passes").rglob("*.py"))
    assert quoted and [each for each in quoted if each not in source] == []
