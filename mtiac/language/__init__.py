"""The kernel language: the names and meaning of `triton.language`, and the MTIA extensions."""

# ruff: noqa: F401
from builtins import slice, tuple

from mtiac.language import core, extra, math, mtia, operators, random, standard, target_info
from mtiac.language.aggregates import aggregate_replace
from mtiac.language.arithmetic import PropagateNan, add, cdiv, clamp, maximum, minimum, mul, sub, where
from mtiac.language.atomics import (
    atomic_add,
    atomic_and,
    atomic_cas,
    atomic_load,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_poll,
    atomic_store,
    atomic_xchg,
    atomic_xor,
    debug_barrier,
)
from mtiac.language.casts import cast, to_tensor
from mtiac.language.core import inline_asm_elementwise
from mtiac.language.debugging import device_assert, device_print, static_assert, static_print
from mtiac.language.descriptors import (
    load_tensor_descriptor,
    make_tensor_descriptor,
    store_tensor_descriptor,
    tensor_descriptor,
    tensor_descriptor_type,
)
from mtiac.language.dtypes import (
    TRITON_MAX_TENSOR_NUMEL,
    bfloat16,
    block_type,
    const,
    constexpr_type,
    dtype,
    float8e4b8,
    float8e4b15,
    float8e4nv,
    float8e5,
    float8e5b16,
    float16,
    float32,
    float64,
    int1,
    int8,
    int16,
    int32,
    int64,
    pi32_t,
    pointer_type,
    str_to_ty,
    tuple_type,
    uint8,
    uint16,
    uint32,
    uint64,
    void,
)
from mtiac.language.extensions import consume, copy, extract_slice, pe_runtime_barrier
from mtiac.language.functions import constexpr
from mtiac.language.mapping import map_elementwise
from mtiac.language.math import (
    abs,
    ceil,
    cos,
    div_rn,
    erf,
    exp,
    exp2,
    fdiv,
    floor,
    fma,
    log,
    log2,
    rsqrt,
    sigmoid,
    sin,
    softmax,
    sqrt,
    sqrt_rn,
    umulhi,
)
from mtiac.language.matmul import dot, dot_scaled
from mtiac.language.memory import advance, load, make_block_ptr, store
from mtiac.language.program import (
    assume,
    condition,
    expect_zero,
    max_constancy,
    max_contiguous,
    multiple_of,
    num_programs,
    program_id,
    range,
    static_range,
    swizzle2d,
)
from mtiac.language.random import (
    pair_uniform_to_normal,
    philox,
    philox_impl,
    rand,
    rand4x,
    randint,
    randint4x,
    randn,
    randn4x,
    uint_to_uniform_float,
)
from mtiac.language.reductions import (
    argmax,
    argmin,
    associative_scan,
    cumprod,
    cumsum,
    histogram,
    max,
    min,
    reduce,
    reduce_or,
    sum,
    xor_sum,
)
from mtiac.language.shapes import (
    arange,
    broadcast,
    broadcast_to,
    cat,
    expand_dims,
    flip,
    full,
    gather,
    interleave,
    join,
    permute,
    ravel,
    reshape,
    split,
    squeeze,
    trans,
    unsqueeze,
    view,
    zeros,
    zeros_like,
)
from mtiac.language.sorting import bitonic_merge, sort, topk
from mtiac.language.values import tensor
