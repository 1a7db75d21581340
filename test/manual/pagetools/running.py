"""Follows a page from top to bottom, as a reader in the root of a clone would."""

import ast
import difflib
import importlib.util
import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass

from mtiac.codegen.c.clang import find_clang
from mtiac.target.errors import MtiacError
from pagetools.pages import ROOT, Block, blocks_of

# Commands that install, benchmark, test or reach other machines; and the models, which have tests of their own.
NOT_RUN = re.compile(r"\b(pip|venv|make|pytest|lit|dask)( |$)|://|\b(benchmarks/|examples/pytorch|test/\S+\.py)")
PROMPT, DEBUGGER_PROMPT, GAP = "$ ", "(mtiac) ", "..."
_FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")
_HOST_ADDRESS = re.compile(r"0x[0-9a-f]{7,12}\b")  # differs from run to run
_SOURCES = ("mtiac", "dialects", "passes", "sim")


class PageError(Exception):
    """A page's code failed."""


@dataclass(frozen=True)
class Output:
    """What a page shows under a command, and what the command printed."""

    command: str
    lines: slice  # of the page
    shown: list[str]
    printed: list[str]

    def is_current(self):
        pattern = "".join(r"(?:.*\n)*?" if line == GAP else re.escape(line) + "\n" for line in self.shown)
        return re.fullmatch(pattern, "".join(line + "\n" for line in self.printed)) is not None

    def refreshed(self):
        """An excerpt stays one: each of its lines gives way to the printed line that is most like it."""
        if GAP not in self.shown:
            return self.printed
        return [
            line if line == GAP else next(iter(difflib.get_close_matches(line, self.printed, 1, 0)), line)
            for line in self.shown
        ]


def missing_for(page):
    """What the page's code needs and this machine lacks, if anything."""
    code = "".join(each.text for each in blocks_of(page) if not each.is_exempt)
    if "import torch" in code and importlib.util.find_spec("torch") is None:
        return "PyTorch"
    if re.search(r"mtiac compile \S+\.c\b", code):
        try:
            find_clang()
        except MtiacError:
            return "clang"
    return None


def follow(page, folder):
    """Runs the page's code in an empty folder, and gives the outputs that the page shows."""
    blocks = [each for each in blocks_of(page) if not each.is_exempt]
    edits_sources = any(name.partition("/")[0] in _SOURCES for name in filter(None, map(file_of, blocks)))
    reader = _Reader(folder, edits_sources)
    return [output for block in blocks for output in reader.read(block)]


def file_of(block):
    """The file that the block makes or edits, if any."""
    found = _FILE_NAME.match(block.text)
    return found and found[1]


class _Reader:
    def __init__(self, folder, edits_sources):
        self._folder, self._made = folder, set()
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self._environment = os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "COLUMNS": "120"}
        shutil.copytree(ROOT / "examples", folder / "examples")
        if edits_sources:
            for name in (*_SOURCES, "test"):
                shutil.copytree(ROOT / name, folder / name)
            self._environment["PYTHONPATH"] = str(folder)

    def read(self, block: Block):
        if name := file_of(block):
            self._made |= {name} if block.language != "diff" else set()
            text = block.text.partition("\n")[2] if block.language == "diff" else block.text
            (self._patch if block.language == "diff" else self._save)(self._folder / name, text)
        elif block.language == "python" and block.text.startswith(("import ", "from ")):
            self._save(self._folder / "example.py", block.text)
            self._run("python example.py")
        elif block.language == "python":
            ast.parse(block.text)
        elif block.language == "sh":
            for command in filter(None, block.text.replace("\\\n", "").splitlines()):
                if not NOT_RUN.search(command.partition(" # ")[0]) or self._made & set(command.split()):
                    self._run(command)
        elif block.language == "console":
            yield from self._console(block)

    def _console(self, block):
        lines = block.text.splitlines()
        starts = [index for index, line in enumerate(lines) if line.startswith(PROMPT)]
        if starts[:1] != [0]:
            raise PageError(f"a console block must start with `{PROMPT}`:\n{block.text}")
        for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True):
            command, shown = lines[start].removeprefix(PROMPT), lines[start + 1 : stop]
            if not NOT_RUN.search(command):
                typed = [line.removeprefix(DEBUGGER_PROMPT) for line in shown if line.startswith(DEBUGGER_PROMPT)]
                printed = self._run(command, typed, may_fail=any("error: " in line for line in shown))
                yield Output(command, slice(block.lines.start + start + 1, block.lines.start + stop), shown, printed)

    def _run(self, command, typed=(), may_fail=False):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self._folder,
            env=self._environment,
            input="".join(line + "\n" for line in typed),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode and not may_fail:
            raise PageError(f"`{command}` exited with {done.returncode}:\n{done.stdout}")
        printed = _HOST_ADDRESS.sub("0x...", done.stdout.replace(f"{self._folder}/", ""))
        return [line.rstrip() for line in printed.rstrip().splitlines()]

    @staticmethod
    def _save(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def _patch(self, path, diff):
        """Hunks are separated by `@@` lines, and found by their text. A reader may have applied them to the clone."""
        text = path.read_text(encoding="utf-8")
        for hunk in re.split(r"(?m)^@@.*\n", diff):
            old, new = ("".join(f"{x[1:]}\n" for x in hunk.splitlines() if x[:1] != sign) for sign in "+-")
            if new in text and (old in new or old not in text):
                continue
            if text.count(old) != 1:
                raise PageError(f"{path.name} must hold this exactly once:\n{old}")
            text = text.replace(old, new)
        self._save(path, text)
