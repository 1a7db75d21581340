"""For cases that the roofline does not describe: the unit that limits each, and the least time that unit could take.

A bound is worked out from the case's sizes and the machine's rates, and includes the 1,000 cycles of a launch.
"""

from typing import NamedTuple

LAUNCH, PES = 1000, 64


class Bound(NamedTuple):
    unit: str
    cycles: float
    reason: str


BOUNDS = {
    "embedding_backward": Bound(
        "A core's trips to memory",
        LAUNCH + 2048 / PES * 104,
        "Each of a PE's 32 rows may be another PE's too, so it takes one atomic of 104 cycles to lock it.",
    ),
    "lora_shrink": Bound(
        "SRAM bandwidth",
        LAUNCH + (2048 * 4096 * 2 * 1.5 + 8 * 2048 * 16 * 4 * 2) / 2000,
        "Each 32 rows load their adapter again, and each of the eight splits reads and writes the output.",
    ),
}
