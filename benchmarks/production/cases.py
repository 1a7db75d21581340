"""Run cases and check their results.

mtiac run benchmarks/production/cases.py NAME...
mtiac profile benchmarks/production/cases.py NAME
"""

import argparse
import zlib
from collections.abc import Callable

import attention
import delta_rule
import held_out
import hosts
import mamba
import products
import sampling
import torch
import training
from common import Work

CASES: dict[str, Callable[[], Work]] = {
    case.__name__: case
    for case in (
        attention.paged_decode_gqa,
        attention.paged_decode_mha,
        attention.unified_decode,
        attention.unified_prefill,
        attention.prefix_prefill,
        attention.cache_write,
        attention.rotary_halves,
        attention.rotary_interleaved,
        products.int8_quantise,
        products.int8_matmul,
        products.awq_matmul,
        products.moe_decode,
        products.moe_prefill,
        products.moe_fp8,
        products.lora_shrink,
        sampling.gumbel_sample,
        sampling.top_k,
        mamba.mamba_chunk_state,
        mamba.mamba_chunk_scan,
        mamba.mamba_state_update,
        delta_rule.delta_invert,
        delta_rule.delta_solve,
        delta_rule.delta_states,
        delta_rule.delta_output,
        delta_rule.delta_decode,
        training.cross_entropy_forward,
        training.cross_entropy_backward,
        training.swiglu_backward,
        training.layer_norm_forward,
        training.layer_norm_backward,
        training.rms_norm_backward,
        training.embedding_backward,
    )
}
HELD_OUT: dict[str, Callable[[], Work]] = {
    case.__name__: case
    for case in (
        held_out.token_decode,
        held_out.int8_attention,
        held_out.rotary_pairs,
        held_out.cache_quantise,
        held_out.gptq_split_k,
        held_out.looped_rms_norm,
        held_out.table_dequantise,
        held_out.linear_recurrence,
        held_out.running_sum,
        held_out.convolution,
        held_out.row_argmax,
        held_out.embedding_rows,
    )
}


def prepare() -> None:
    hosts.mock()
    torch.set_num_threads(1)


def run(name: str) -> Work:
    torch.manual_seed(zlib.crc32(name.encode()))
    return (CASES | HELD_OUT)[name]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names = [*CASES, *HELD_OUT]
    parser.add_argument("names", nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    options = parser.parse_args()

    prepare()
    for work in map(run, options.names):
        print(f"{work.kernel} is the scored kernel, and its roofline is {work.roofline():,.0f} cycles")


if __name__ == "__main__":
    main()
