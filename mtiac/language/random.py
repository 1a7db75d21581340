"""Philox counter-based random numbers, with the same bits as Triton's."""

from math import tau

from mtiac.language import math
from mtiac.language.arithmetic import maximum, where
from mtiac.language.casts import cast, require_tensor, to_tensor, type_of
from mtiac.language.dtypes import get_int_dtype, uint32, uint64
from mtiac.language.narrow_floats import bits_of
from mtiac.language.shapes import zeros, zeros_like
from mtiac.language.values import Operand, tensor
from mtiac.target.errors import CompileError

N_ROUNDS_DEFAULT = 10

# The two multipliers and the two key increments of Philox4x32 and Philox4x64 (Salmon et al., 2011).
_CONSTANTS = {
    uint32: (0xD2511F53, 0xCD9E8D57, 0x9E3779B9, 0xBB67AE85),
    uint64: (0xD2E7470EE14C6C93, 0xCA5A826395121157, 0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B),
}
# By width: just under 1 / 2**(width - 1), so that a product rounded to FP32 stays below 1.
_UNIFORM_SCALES = {32: 4.6566127342e-10, 64: 1.0842020432385337e-19}

_Four = tuple[tensor, ...]


def philox_impl(
    c0: tensor, c1: tensor, c2: tensor, c3: tensor, k0: tensor, k1: tensor, n_rounds: int = N_ROUNDS_DEFAULT
) -> _Four:
    if type_of(c0) not in _CONSTANTS:
        raise CompileError(f"Philox's counters must be uint32 or uint64, not {type_of(c0)}")
    multiplier0, multiplier2, bump0, bump1 = _CONSTANTS[type_of(c0)]
    for _ in range(n_rounds):
        high0, high2 = math.umulhi(c0, multiplier0), math.umulhi(c2, multiplier2)
        c0, c1, c2, c3 = high2 ^ c1 ^ k0, c2 * multiplier2, high0 ^ c3 ^ k1, c0 * multiplier0
        k0, k1 = k0 + bump0, k1 + bump1
    return c0, c1, c2, c3


def philox(
    seed: Operand, c0: Operand, c1: Operand, c2: Operand, c3: Operand, n_rounds: int = N_ROUNDS_DEFAULT
) -> _Four:
    if not type_of(seed).is_int():
        raise CompileError(f"a seed must be an integer, not {type_of(seed)}")
    key, word = cast(seed, uint64), get_int_dtype(type_of(c0).primitive_bitwidth, signed=False)
    c0, c1, c2, c3 = (cast(each, word, bitcast=True) for each in (c0, c1, c2, c3))
    high_key = (key >> 32).to(uint32) if word == uint32 else zeros([1], word)
    return philox_impl(c0, c1, c2, c3, key.to(word), high_key, n_rounds)


def randint4x(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> _Four:
    offset = to_tensor(offset)
    low = offset.to(uint32)
    zero = zeros_like(low)
    high = (offset >> 32).to(uint32) if offset.dtype.primitive_bitwidth > 32 else zero
    return philox(seed, low, high, zero, zero, n_rounds)


def randint(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    return randint4x(seed, offset, n_rounds)[0]


def uint_to_uniform_float(x: tensor) -> tensor:
    if not require_tensor(x).dtype.is_int() or x.dtype.int_bitwidth not in _UNIFORM_SCALES:
        raise CompileError(f"expected random integers of 32 or 64 bits, not {x.dtype}")
    signed = bits_of(x)
    return where(signed < 0, ~signed, signed) * _UNIFORM_SCALES[x.dtype.int_bitwidth]


def rand(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    return uint_to_uniform_float(randint(seed, offset, n_rounds))


def rand4x(seed: Operand, offsets: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> _Four:
    return tuple(map(uint_to_uniform_float, randint4x(seed, offsets, n_rounds)))


def pair_uniform_to_normal(u1: tensor, u2: tensor) -> tuple[tensor, tensor]:
    """The Box-Muller transform."""
    radius, angle = math.sqrt(-2.0 * math.log(maximum(u1, 1e-7))), tau * u2
    return radius * math.cos(angle), radius * math.sin(angle)


def randn(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> tensor:
    return pair_uniform_to_normal(*rand4x(seed, offset, n_rounds)[:2])[0]


def randn4x(seed: Operand, offset: Operand, n_rounds: int = N_ROUNDS_DEFAULT) -> _Four:
    uniform = rand4x(seed, offset, n_rounds)
    return *pair_uniform_to_normal(*uniform[:2]), *pair_uniform_to_normal(*uniform[2:])
