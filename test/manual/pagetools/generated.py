"""The sections between `<!-- generated: NAME -->` and `<!-- end -->`, for each page that has them.

Those of performance.md take minutes, and are benchmarks/performance.py's to write.
"""

from mtiac.passes import reference as passes
from mtiac.sim.riscv import reference as riscv
from mtiac.target import reference as target
from pagetools import walkthrough

SECTIONS = {
    "cores.md": {"instructions": riscv.reference},
    "dialects.md": passes.SECTIONS,
    "machine.md": target.TABLES,
    "passes.md": passes.SECTIONS,
    "walkthrough.md": walkthrough.SECTIONS,
}


def regenerated(page):
    text = page.read_text(encoding="utf-8")
    return target.refresh(text, SECTIONS[page.name]) if page.name in SECTIONS else text
