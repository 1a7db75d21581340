"""For cases that the roofline does not describe: the unit that limits each, and the least time that unit could take.

A bound is worked out from the case's sizes and the machine's rates, and includes the 1,000 cycles of a launch.
"""

from typing import NamedTuple

LAUNCH, PES, SE_LANES = 1000, 64, 32


class Bound(NamedTuple):
    unit: str
    cycles: float
    reason: str


BOUNDS = {
    "unified_prefill": Bound(
        "SRAM bandwidth",
        LAUNCH + (64 * 8 * 130 * 128 * 2 * 2 + 256 * 32 * 128 * 2 * 2) / 2000,
        "Each program has four tokens, and loads all the keys and values before them again.",
    ),
    "prefix_prefill": Bound(
        "The SE",
        LAUNCH + (7 * 128 * 384 + 10 * 128 * 128) / SE_LANES,
        "A score takes seven commands, and each of a program's ten steps rescales its sums.",
    ),
    "awq_matmul": Bound(
        "SRAM bandwidth",
        LAUNCH + 4 * 64 * 64 * (2048 + 32 * 32 + 128) / 2000,
        "Its tiles are 32 x 32, and a row of packed weights is half a beat. The vector core's unpacking takes as long.",
    ),
    "moe_fp8": Bound(
        "The SE",
        LAUNCH + 20 * (2 * (64 + 128) * 128 + 3 * 64 * 128) / SE_LANES,
        "The DPE has no FP8. In each of a PE's 20 steps, a factor takes two commands to decode and the product three.",
    ),
    "gumbel_sample": Bound(
        "The vector core",
        LAUNCH + 32 * 128256 / PES * 20 / 8,
        "Each logit's hash is 20 integer instructions, at eight lanes a cycle.",
    ),
    "top_k": Bound(
        "The SE",
        LAUNCH + 20 * 32000 / SE_LANES,
        "Its passes take about 20 commands a logit. The scatter of the outliers, as long, does not overlap them.",
    ),
    "mamba_chunk_scan": Bound(
        "The SE",
        LAUNCH + (40 * 5 + 16 * 4) * 64 * 64 / SE_LANES,
        "Each of a PE's 40 tiles takes five commands, and each of its 16 programs four more.",
    ),
    "delta_invert": Bound(
        "The DPE",
        LAUNCH + 16 * (78 * 16 + 3 * 128),
        "A program's 14 FP32 products are 78 in BF16, each padded from 16 x 16 to 32 x 32. The SE cuts them in turn.",
    ),
    "cross_entropy_forward": Bound(
        "The SE",
        LAUNCH + 4 * 320 * 32000 / PES / SE_LANES,
        "A logit takes four commands: the maximum, the difference, the exponential and the sum.",
    ),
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
    "table_dequantise": Bound(
        "The SE",
        LAUNCH + 16 * 2**22 / PES / SE_LANES,
        "A value takes 15 selects and a product.",
    ),
    "nf4_dequantise": Bound("The SE", LAUNCH + 16 * 2**20 / PES / SE_LANES, "As in `table_dequantise`."),
    "convolution": Bound(
        "SRAM bandwidth",
        LAUNCH + (PES * 9 * 64 * 64 * 9 * 2 + 10 * 8 * 64 * 32 * 32 * 2) / 2000,
        "A tap's weights lie between those of the other eight, so each program pays for all the weights nine times.",
    ),
    "embedding_rows": Bound(
        "A core's trips to memory",
        LAUNCH + 2048 / PES * 104,
        "Each of a PE's 32 half rows takes one atomic of 104 cycles to lock it.",
    ),
}
