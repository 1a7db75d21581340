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
import second_set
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
SECOND_SET: dict[str, Callable[[], Work]] = {
    case.__name__: case
    for case in (
        second_set.token_decode,
        second_set.int8_attention,
        second_set.rotary_pairs,
        second_set.cache_quantise,
        second_set.gptq_split_k,
        second_set.looped_rms_norm,
        second_set.table_dequantise,
        second_set.nf4_dequantise,
        second_set.linear_recurrence,
        second_set.running_sum,
        second_set.convolution,
        second_set.causal_convolution,
        second_set.row_argmax,
        second_set.embedding_rows,
    )
}
HELD_OUT: dict[str, Callable[[], Work]] = {
    case.__name__: case
    for case in (
        held_out.extend_attention,
        held_out.split_decode,
        held_out.rotary_loop,
        held_out.group_quantise,
        held_out.hqq_matmul,
        held_out.gated_norm,
        held_out.expert_router,
        held_out.codebook_dequantise,
        held_out.convolution_step,
        held_out.chunk_cumsum,
    )
}
EVERY_CASE = CASES | SECOND_SET | HELD_OUT


def prepare() -> None:
    hosts.mock()
    torch.set_num_threads(1)


def run(name: str) -> Work:
    torch.manual_seed(zlib.crc32(name.encode()))
    return EVERY_CASE[name]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names = list(EVERY_CASE)
    parser.add_argument("names", nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    options = parser.parse_args()

    prepare()
    for work in map(run, options.names):
        print(f"{work.kernel} is the scored kernel, and its roofline is {work.roofline():,.0f} cycles")


if __name__ == "__main__":
    main()
