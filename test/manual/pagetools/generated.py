"""The sections between `<!-- generated: NAME -->` and `<!-- end -->`, for each page that has them.

The benchmarks write measurements.md.
"""

import re

from mtiac.passes import reference as passes
from mtiac.sim.riscv import reference as riscv
from mtiac.target import reference as target
from pagetools import commands, left_out, signatures, walkthrough
from pagetools.pages import DOCS

REFERENCE = DOCS / "reference"
SECTIONS = {
    DOCS / "api.md": signatures.SECTIONS,
    DOCS / "walkthrough.md": walkthrough.SECTIONS,
    REFERENCE / "commands.md": target.TABLES,
    REFERENCE / "dialects.md": passes.SECTIONS,
    REFERENCE / "flags.md": commands.SECTIONS,
    REFERENCE / "instructions.md": {"instructions": riscv.reference},
    REFERENCE / "parameters.md": target.TABLES,
    REFERENCE / "passes.md": passes.SECTIONS,
    REFERENCE / "stand-in.md": {"left out": left_out.left_out},
}
_SECTION = re.compile(r"(<!-- generated: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def regenerated(page):
    text = page.read_text(encoding="utf-8")
    if page not in SECTIONS:
        return text
    return _SECTION.sub(lambda found: f"{found[1]}\n{SECTIONS[page][found[2]]()}\n{found[3]}", text)
