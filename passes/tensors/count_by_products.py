from mtiac.dialects import tt
from mtiac.ir import build
from mtiac.ir.edit import before, replace
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import walk
from mtiac.ir.types import element_of, integer, shape_of, tensor
from mtiac.passes.base import Pass

FEWEST_LANES = 32
# With more, the SE's comparisons for one lane take as long as the core's count of it.
MOST_DIGITS = 256
SHARE_OF_LOCAL_MEMORY = 1 / 2


class CountByProducts(Pass):
    """Makes a histogram a matrix product: of which lanes have each high digit, and which have each low one.

    Before:
        %counts = tt.histogram %x : tensor<256xi32>
    After:
        %counts = tt.reshape (tt.dot (range(16)[:, None] == %x >> 4), (%x[:, None] & 15 == range(16)) : i8)
    """

    def run(self, function: func.FuncOp) -> None:
        for op in walk(function, tt.Histogram):
            (lanes,), (bins,) = shape_of(op.source.type), shape_of(op.out.type)
            lows = 2 ** (bins.bit_length() // 2)
            digits = lows + bins // lows
            fits = digits <= MOST_DIGITS and digits * lanes <= self.machine.local.bytes * SHARE_OF_LOCAL_MEMORY
            if fits and lanes >= FEWEST_LANES and bins % lows == 0:
                with before(op):
                    counts = _counted(op, bins // lows, lows)
                replace(op, [counts])


def _counted(op: tt.Histogram, highs: int, lows: int) -> ir.Value:
    """A lane out of range, or masked off, has none of the high digits."""
    x, sums = op.source, tensor([highs, lows], integer(32))
    high = arith.shrsi(x, build.constant(lows.bit_length() - 1, x.type))
    a = _one_hot(arith.select(op.mask, high, build.constant(-1, x.type)), highs)
    b = _one_hot(arith.andi(x, build.constant(lows - 1, x.type)), lows)
    turned = tt.Trans(source=b, order=(1, 0), out=tensor(shape_of(b.type)[::-1], integer(8))).out
    product = tt.Dot(a=a, b=turned, c=build.constant(0, sums), precision=tt.Precision.IEEE, out=sums).out
    return tt.Reshape(source=product, out=op.out.type).out


def _one_hot(digits: ir.Value, count: int) -> ir.Value:
    """A row for each digit, with a one in the lanes that have it."""
    shape = (count, *shape_of(digits.type))

    def spread(vector: ir.Value, added: int) -> ir.Value:
        line = tensor([1 if axis == added else size for axis, size in enumerate(shape)], element_of(vector.type))
        return tt.Broadcast(
            source=tt.ExpandDims(source=vector, axis=added, out=line).out, out=tensor(shape, integer(32))
        ).out

    numbers = tt.MakeRange(start=0, end=count, out=tensor([count], integer(32))).out
    return arith.extui(tensor(shape, integer(8)), build.compare("eq", spread(digits, 0), spread(numbers, 1)))
