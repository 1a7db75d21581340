"""The sections between `<!-- generated: NAME -->` and `<!-- end -->`, for each page that has them.

Those of performance.md take minutes, and are benchmarks/performance.py's to write.
"""

import re

from mtiac.passes import reference as passes
from mtiac.sim.riscv import reference as riscv
from mtiac.target import reference as target
from pagetools import commands, left_out, signatures, walkthrough

SECTIONS = {
    "api.md": signatures.SECTIONS,
    "cli.md": commands.SECTIONS,
    "compatibility.md": {"left out": left_out.left_out},
    "cores.md": {"instructions": riscv.reference},
    "dialects.md": passes.SECTIONS,
    "machine.md": target.TABLES,
    "passes.md": passes.SECTIONS,
    "walkthrough.md": walkthrough.SECTIONS,
}
_SECTION = re.compile(r"(<!-- generated: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def regenerated(page):
    text = page.read_text(encoding="utf-8")
    if page.name not in SECTIONS:
        return text
    return _SECTION.sub(lambda found: f"{found[1]}\n{SECTIONS[page.name][found[2]]()}\n{found[3]}", text)
