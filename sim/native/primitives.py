"""What the subset cannot say in Python: bit patterns, unsigned and narrow arithmetic, and the host's vectors."""

from collections.abc import Iterator

from mtiac.sim.native.language import PACK, Bytes, Pack, Single, View, Wide, external, inline, llvm

_PACK = f"<{PACK} x float>"

# Integers.


@llvm("%r = sext i64 %x to i128", "ret i128 %r")
def wide(x: int) -> Wide: ...


@llvm("%r = zext i64 %x to i128", "ret i128 %r")
def unsigned(x: int) -> Wide: ...


@llvm("%c = icmp ult i64 %a, %b", "%r = zext i1 %c to i64", "ret i64 %r")
def below(a: int, b: int) -> bool:
    """`a < b`, unsigned."""


@llvm("%by = and i64 %count, 63", "%r = lshr i64 %x, %by", "ret i64 %r")
def shift_right(x: int, count: int) -> int:
    """Brings in zeros."""


@llvm("%r = udiv i64 %a, %b", "ret i64 %r")
def divide_unsigned(a: int, b: int) -> int:
    """`b` must not be zero."""


@llvm("%r = call i64 @llvm.ctlz.i64(i64 %x, i1 0)", "ret i64 %r")
def leading_zeros(x: int) -> int: ...


@llvm("%r = call i64 @llvm.cttz.i64(i64 %x, i1 0)", "ret i64 %r")
def trailing_zeros(x: int) -> int: ...


@external("llvm.ctpop.i64")
def count_ones(x: int) -> int: ...


# Floats.


@llvm("%r = fptrunc double %x to float", "ret float %r")
def single(x: float) -> Single: ...


@llvm("%r = bitcast double %x to i64", "ret i64 %r")
def double_bits(x: float) -> int: ...


@llvm("%r = bitcast i64 %bits to double", "ret double %r")
def double_of(bits: int) -> float: ...


@llvm("%b = bitcast float %x to i32", "%r = zext i32 %b to i64", "ret i64 %r")
def single_bits(x: Single) -> int: ...


@llvm("%b = trunc i64 %bits to i32", "%r = bitcast i32 %b to float", "ret float %r")
def single_of(bits: int) -> Single: ...


@llvm("%h = fptrunc float %x to half", "%b = bitcast half %h to i16", "%r = zext i16 %b to i64", "ret i64 %r")
def half_bits(x: Single) -> int:
    """Rounds to nearest."""


@llvm("%b = trunc i64 %bits to i16", "%h = bitcast i16 %b to half", "%r = fpext half %h to float", "ret float %r")
def half_of(bits: int) -> Single: ...


@llvm("%i = fptosi double %x to i64", "%r = freeze i64 %i", "ret i64 %r")
def truncate(x: float) -> int:
    """A quicker `int(x)`, which means nothing if `x` is out of range."""


@external("llvm.fma.f64")
def fma(a: float, b: float, c: float) -> float: ...


@external("llvm.fma.f32")
def single_fma(a: Single, b: Single, c: Single) -> Single: ...


@external("llvm.fmuladd.f64")
def multiply_add(a: float, b: float, c: float) -> float:
    """Rounded once or twice, whichever the host does faster."""


@external("llvm.minimumnum.f32")
def minimum(a: Single, b: Single) -> Single:
    """A NaN loses to a number, and -0 is below +0. So it is for `maximum`, and for packs."""


@external("llvm.maximumnum.f32")
def maximum(a: Single, b: Single) -> Single: ...


@external("llvm.sqrt.f64")
def sqrt(x: float) -> float: ...


@external("llvm.floor.f64")
def round_down(x: float) -> float: ...


@external("llvm.ceil.f64")
def round_up(x: float) -> float: ...


@external("llvm.trunc.f64")
def round_to_zero(x: float) -> float: ...


@external("llvm.roundeven.f64")
def round_to_even(x: float) -> float: ...


@external("llvm.round.f64")
def round_away(x: float) -> float: ...


@inline
def ceil(x: float) -> int:
    return int(round_up(x))


# Packs.


@llvm(
    f"%one = insertelement {_PACK} poison, float %x, i64 0",
    f"%r = shufflevector {_PACK} %one, {_PACK} poison, <{PACK} x i32> zeroinitializer",
    f"ret {_PACK} %r",
)
def repeated(x: Single) -> Pack: ...


@external(f"llvm.fmuladd.v{PACK}f32")
def pack_multiply_add(a: Pack, b: Pack, c: Pack) -> Pack: ...


@external(f"llvm.minimumnum.v{PACK}f32")
def pack_minimum(a: Pack, b: Pack) -> Pack: ...


@external(f"llvm.maximumnum.v{PACK}f32")
def pack_maximum(a: Pack, b: Pack) -> Pack: ...


@llvm(f"%r = call reassoc float @llvm.vector.reduce.fadd(float -0.0, {_PACK} %x)", "ret float %r")
def pack_sum(x: Pack) -> Single: ...


def _halving(intrinsic: str) -> Iterator[str]:
    width, whole = PACK, "%x"
    while width := width // 2:
        for name, first in (("low", 0), ("high", width)):
            picks = ", ".join(f"i32 {first + lane}" for lane in range(width))
            both = f"<{2 * width} x float> {whole}, <{2 * width} x float> poison"
            yield f"%{name}{width} = shufflevector {both}, <{width} x i32> <{picks}>"
        type, whole = f"<{width} x float>", f"%of{width}"
        yield f"{whole} = call {type} @llvm.{intrinsic}({type} %low{width}, {type} %high{width})"
    yield from ("%r = extractelement <1 x float> %of1, i64 0", "ret float %r")


@llvm(*_halving("minimumnum"))
def pack_least(x: Pack) -> Single: ...


@llvm(*_halving("maximumnum"))
def pack_greatest(x: Pack) -> Single: ...


@llvm("%p = extractvalue {ptr, i64} %whole, 0", f"%r = load {_PACK}, ptr %p, align 1", f"ret {_PACK} %r")
def _load_pack(whole: View[Single]) -> Pack: ...


@llvm("%p = extractvalue {ptr, i64} %whole, 0", f"store {_PACK} %x, ptr %p, align 1", "ret void")
def _store_pack(whole: View[Single], x: Pack) -> None: ...


@inline
def load_pack(values: View[Single], at: int) -> Pack:
    return _load_pack(values[at : at + PACK])


@inline
def store_pack(values: View[Single], at: int, x: Pack) -> None:
    _store_pack(values[at : at + PACK], x)


# Bytes.


@llvm(
    "%p = extractvalue {ptr, i64} %a, 0",
    "%q = extractvalue {ptr, i64} %b, 0",
    "%order = call i32 @memcmp(ptr %p, ptr %q, i64 %size)",
    "%r = sext i32 %order to i64",
    "ret i64 %r",
)
def _compare(a: Bytes, b: Bytes, size: int) -> int: ...


@llvm(
    "%p = extractvalue {ptr, i64} %data, 0",
    "%q = getelementptr i8, ptr %p, i64 %at",
    "call void @llvm.prefetch(ptr %q, i32 0, i32 2, i32 1)",
    "ret void",
)
def _prefetch(data: Bytes, at: int) -> None: ...


@inline
def prefetch(data: Bytes, start: int, size: int) -> None:
    """Has the host's cache fetch bytes that will soon be needed. It is only a hint, so they may lie outside `data`."""
    for at in range(start, start + size, 64):
        _prefetch(data, at)


@inline
def same_bytes(a: Bytes, b: Bytes) -> bool:
    return len(a) == len(b) and not _compare(a, b, len(a))
