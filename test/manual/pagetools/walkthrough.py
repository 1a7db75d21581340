"""The excerpts of docs/walkthrough.md, from the dumps that its own command writes."""

import difflib
import re
import shlex
import subprocess
import sys
import tempfile
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

from mtiac.dialects import mlir_context
from mtiac.ir.text import parse, text_of
from mtiac.target.registers import Control, Register, control_address, register_address
from pagetools.pages import ROOT, blocks_of

PAGE = ROOT / "docs" / "walkthrough.md"
_VALUE = re.compile(r"%(?!arg)[\w-]+")

# For each pass that the page shows, the lines of its diff that are shown.
SHOWN = {
    "lower-pointers": r"^[-+].*(addptr|load|store|arith\.(?!constant))",
    "bound-masks": r"prefix|load|store|minui|select",
    "loop-over-programs": r"_program|program_axis|programs =|pe_id|scf\.for",
    "convert-tt-to-mtia": r"load|store|fma|alloc|dma_",
    "schedule-dma": r"^[-+]",
    "allocate-buffers": r"alloc|cb =|dma_|ternary|scf\.for",
    "split-cores": r"func\.func|dma_|ternary|push|pop",
    "encode-commands": r"^[-+].*mtia\.",
    "hoist-registers": r"mtia\.(set|issue)|scf\.for",
}
_SCALAR_CORE_ONLY = ("encode-commands", "hoist-registers")


def _brief(text):
    """The lines of some IR, without locations, types and the attributes of a function's arguments."""
    with mlir_context():
        text = text_of(parse(text, "dump"))
    text = re.sub(r"(func\.func @[\w.]+).*", r"\1(...) {", text)
    text = re.sub(r"(?m) : i64(?=[,}])| +: i64(?= \{)| : [^{}\n]*$", "", text)
    return [line.strip() for line in text.splitlines()[1:-1]]


@cache
def _compiled():
    """The frontend's IR, each pass's name with the IR before and after it, and the assembly."""
    kernel, commands = blocks_of(PAGE)[:2]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "scale.py").write_text(kernel.text, encoding="utf-8")
        for command in commands.text.splitlines():
            arguments = [sys.executable, "-m", *shlex.split(command, comments=True)]
            subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
        dumps = sorted((folder / "dumps").iterdir())
        stages = [_brief(path.read_text(encoding="utf-8")) for path in (folder / "scale.mlir", *dumps)]
        names = [path.stem.partition("-")[2] for path in dumps]
        return stages[0], list(zip(names, stages, stages[1:], strict=False)), (folder / "scale.s").read_text("utf-8")


def _diff(before, after):
    """Every line, after its sign. One whose values were only numbered anew has not changed."""
    unnumbered = ([_VALUE.sub("%", line) for line in lines] for lines in (before, after))
    renamed = {}
    for kind, *bounds in difflib.SequenceMatcher(None, *unnumbered, autojunk=False).get_opcodes():
        going, coming = before[slice(*bounds[:2])], after[slice(*bounds[2:])]
        if kind != "equal":
            yield from ("-" + line for line in going)
            yield from ("+" + line for line in coming)
            continue
        for old, new in zip(going, coming, strict=True):
            pairs = list(zip(_VALUE.findall(old), _VALUE.findall(new), strict=True))
            if _VALUE.match(old):
                renamed.update(pairs[:1])
            is_rewired = any(renamed.get(was, now) != now for was, now in pairs)
            yield from ("-" + old, "+" + new) if is_rewired else (" " + new,)


def _fenced(language, lines):
    return "".join(f"{line}\n" for line in (f"```{language}", *lines, "```"))


def _excerpt(name):
    stages = next(stages for each, *stages in _compiled()[1] if each == name)
    if name in _SCALAR_CORE_ONLY:
        stages = [list(takewhile(lambda line: "vector_core" not in line, lines)) for lines in stages]
    lines = list(_diff(*stages))
    shown = [line for line in lines if re.search(SHOWN[name], line)]
    if not _count_changed(shown):
        raise ValueError(f"{name} no longer changes the kernel as docs/walkthrough.md says")
    rest = _count_changed(lines) - _count_changed(shown)
    return _fenced("diff", shown + [f"@@ other changed lines: {rest} @@"] * bool(rest))


def _count_changed(lines):
    return sum(line[0] != " " for line in lines)


def _frontend():
    return _fenced("mlir", [line for line in _compiled()[0][1:-2] if not re.search("constant|splat", line)])


def _assembly():
    """The scalar core's stores to registers, each with the register's name."""
    names = {register_address(0, each): each.name for each in Register}
    names |= {control_address(each): each.name for each in Control}
    code = _compiled()[2].partition("scale.vector_core:")[0]
    stores = re.findall(r"(sd)\s+(\w+, (-\d+)\(zero\))", code)
    return _fenced("asm", [f"{name} {operands:20}# {names[int(address)]}" for name, operands, address in stores])


SECTIONS = {
    "frontend": _frontend,
    **{f"after {name.replace('-', ' ')}": partial(_excerpt, name) for name in SHOWN},
    "assembly": _assembly,
}
