"""What follows the manual notices a page that is wrong, and mends a stale output."""

import pytest
from pagetools.running import NOT_RUN, PageError, follow
from refresh import with_fresh_outputs


@pytest.fixture
def page_of(tmp_path):
    def write(*blocks):
        page = tmp_path / "page.md"
        page.write_text("# A page\n\n" + "\n".join(f"```{each}\n```\n" for each in blocks), encoding="utf-8")
        return page

    return write


@pytest.mark.parametrize(
    "blocks",
    [
        ["sh\ntrue\nfalse | cat"],
        ["console\n$ false"],
        ["console\nno command"],
        ["python\nimport sys\nsys.exit(3)"],
        ["toml\n# a.toml\nx = 1", "diff\n# a.toml\n-x = 2\n+x = 3"],
    ],
)
def test_code_that_fails_is_noticed(page_of, tmp_path, blocks):
    with pytest.raises(PageError):
        follow(page_of(*blocks), tmp_path / "folder")


@pytest.mark.parametrize(
    ("shown", "is_current"),
    [("1\n2\n3", True), ("...\n2\n...", True), ("1\n...\n2\n3", True), ("1\n2", False), ("...\n3\n...\n1", False)],
)
def test_outputs_are_compared(page_of, tmp_path, shown, is_current):
    (output,) = follow(page_of(f"console\n$ seq 3\n{shown}"), tmp_path / "folder")
    assert output.is_current() == is_current


def test_an_excerpt_is_refreshed_line_by_line_and_a_whole_output_whole(page_of):
    commands = "console\n$ printf 'a\\n20 cycles\\nb\\n'\n...\n{} cycles\n...\n$ seq 2\n{}"
    wanted = page_of(commands.format(20, "1\n2")).read_text(encoding="utf-8")
    assert with_fresh_outputs(page_of(commands.format(10, "7"))) == wanted


@pytest.mark.parametrize("hunk", ["-x = 1\n+x = 2", " x = 1\n+y = 2"])
def test_a_diff_that_the_reader_has_applied_changes_nothing(page_of, tmp_path, hunk):
    file, diff = "toml\n# a.toml\nx = 1", f"diff\n# a.toml\n{hunk}"
    follow(page_of(file, diff), tmp_path / "once")
    follow(page_of(file, diff, diff), tmp_path / "twice")
    assert "2" in (tmp_path / "once/a.toml").read_text()
    assert (tmp_path / "twice/a.toml").read_text() == (tmp_path / "once/a.toml").read_text()


@pytest.mark.parametrize(
    ("command", "is_run"),
    [("mtiac opt test/lit/a.mlir", True), ("lit -sv test/lit", False), (".venv/bin/pip install x", False)],
)
def test_only_what_installs_or_tests_is_left_out(command, is_run):
    assert (NOT_RUN.search(command) is None) == is_run
