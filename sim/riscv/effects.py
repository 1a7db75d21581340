"""The effects of the instruction table, as functions in the subset."""

from collections.abc import Iterator

from mtiac.sim.basics import words
from mtiac.sim.native import language, primitives
from mtiac.sim.native.language import U32, View, generated, outline
from mtiac.sim.riscv import formats, fpu, integers
from mtiac.sim.riscv.csrs import Csrs
from mtiac.sim.riscv.decoding import ONE_BY_ONE, Op, effects, word_effects
from mtiac.sim.riscv.instruction import WORD

_FOR_EFFECTS = (integers, formats, fpu, words, primitives, language)

# What each name in an effect stands for.
_SCALAR_NAMES = {
    **dict.fromkeys(("imm", "offset", "upper", "shamt", "shamtw", "near", "far", "uimm"), "op.imm"),
    **{"fs1": "rs1", "fs2": "rs2", "old": "value", "F": "op.size", "fpu": "csrs.fpu"},
    **{name: f"unbox(op.size, rs{place})" for place, name in enumerate("abc", 1)},
}
_LANE_NAMES = {"a": "A[i]", "b": "B[i]", "d": "D[i]", "v0": "V[i]"}


def _bindings(effect: str, meanings: dict[str, str]) -> list[str]:
    return [f"{name} = {meanings[name]}" for name in dict.fromkeys(WORD.findall(effect)) if name in meanings]


def _scalar_cases() -> Iterator[str]:
    yield "match op.effect:"
    for (effect, _), number in effects(False).items():
        yield f"    case {number}: {'; '.join([*_bindings(effect, _SCALAR_NAMES), f'return {effect or 0}'])}"


@outline
@generated(_scalar_cases, *_FOR_EFFECTS)
def evaluate(op: Op, rs1: int, rs2: int, rs3: int, value: int, pc: int, csrs: Csrs, rm: int) -> int:
    """`value` is what a load or an atomic found in memory, or what a CSR held."""


def _vector_lines(effect: str, shape: str, is_parallel: bool) -> list[str]:
    names = set(WORD.findall(effect))
    if "R" in names or shape == "scalar":
        return [effect if "R" in names else f"R[0] = {effect}"]
    if shape == "fold":
        step = f"a = A[i]; b = {effect}"
        return ["b = B[0]", "for i in range(vl):", f"    if not op.is_masked or V[i]: {step}", "R[0] = b"]
    step = "; ".join(
        [*_bindings(effect, _LANE_NAMES), f"R[i] = int({effect})", *["count += A[i]"] * ("count" in names)]
    )
    if is_parallel and not names & ONE_BY_ONE:
        return [f"for i in lanes(len(R)): {step}"]
    return ["for i in range(len(R)):", f"    if not op.is_masked or V[i]: {step}"]  # the others must raise no flags


def _vector_cases(form: int = 0) -> Iterator[str]:
    """With a `form`, only the float effects that the host can do many lanes of at once, when they are in that form."""
    yield "vl, fpu, count, size, bits = csrs.vl, csrs.fpu, 0, op.d.size, 8 * op.a.size"
    yield "top, ones = bits - 1, low_bytes(-1, op.a.size)"
    yield f"F, rm = {form}, HOST" if form else "pass"
    yield "match op.effect:"
    for (effect, shape), number in effects(True).items():
        is_float = "fpu" in WORD.findall(effect)
        if not form or (is_float and shape == "lane" and (form == formats.S or "fpu.convert(F, rm, " in effect)):
            yield f"    case {number}:"
            yield from (f"        {line}" for line in _vector_lines(effect, shape, bool(form) or not is_float))
    yield "    case _: return False"
    yield "return True"


def _word_cases() -> Iterator[str]:
    yield "fpu, F, rm, size, bits, top, ones = csrs.fpu, S, HOST, 4, 32, 31, 2**32 - 1"
    yield "match op.word_effect:"
    for (effect, types), number in word_effects().items():
        kinds = zip("dab", types.split(), strict=True)
        named = {name: _LANE_NAMES[name] + " << 32 >> 32" * (kind == "s") for name, kind in kinds}
        yield f"    case {number}:"
        yield f"        for i in lanes(len(D)): {'; '.join([*_bindings(effect, named), f'D[i] = int({effect})'])}"


Values = View[int]


@outline
@generated(_word_cases, *_FOR_EFFECTS)
def evaluate_words(op: Op, csrs: Csrs, D: View[U32], A: View[U32], B: View[U32]) -> None:
    """The commonest effects once more, in the registers themselves: for 32 bits, no mask and the host's rounding."""


@outline
@generated(_vector_cases, *_FOR_EFFECTS)
def _any_lanes(op: Op, csrs: Csrs, F: int, rm: int, R: Values, D: Values, A: Values, B: Values, V: Values) -> bool: ...


@outline
@generated(lambda: _vector_cases(formats.S), *_FOR_EFFECTS)
def _single_lanes(op: Op, csrs: Csrs, R: Values, D: Values, A: Values, B: Values, V: Values) -> bool: ...


@outline
@generated(lambda: _vector_cases(formats.H), *_FOR_EFFECTS)
def _half_lanes(op: Op, csrs: Csrs, R: Values, D: Values, A: Values, B: Values, V: Values) -> bool: ...


def evaluate_lanes(
    op: Op, csrs: Csrs, form: int, rm: int, R: Values, D: Values, A: Values, B: Values, V: Values
) -> None:
    """The same effects are compiled again for the usual formats and rounding, where they are much quicker."""
    if rm == fpu.HOST and form == formats.S and _single_lanes(op, csrs, R, D, A, B, V):
        return
    if rm != fpu.HOST or form != formats.H or not _half_lanes(op, csrs, R, D, A, B, V):
        _any_lanes(op, csrs, form, rm, R, D, A, B, V)
