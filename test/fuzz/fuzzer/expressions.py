"""Random expressions, as source text, over the variables in scope.

A kernel has three axes, each of a fixed size, and a block's shape is a tuple of some of them in any order. An
expression for a shape is a scalar or has that rank, and broadcasts to it. It is never a bare Python number.
"""

import math
from dataclasses import dataclass

from .case import Array
from .tensors import FLOATS, FP8, INTEGERS, bits

DTYPES = ("float32",) * 8 + ("int32",) * 3 + ("float16", "bfloat16") + (*INTEGERS, *FLOATS, "int1")
DIVISORS = (2, 3, 4, 7, 8, 16, 16, 17, 20, 24, 32, 32, 33, 48, 64, 100)
STRIDES = (1, 1, 1, 1, 2, 3, -1, -2, 0, 16)
RELATIONS = ("<", "<", "<=", ">", ">=", "==", "!=")


@dataclass(frozen=True)
class Variable:
    name: str
    role: str  # `data`; `index` and `mask`, which are fit for addressing; `source` and `target`, which are pointers
    dtype: str
    axes: tuple[int, ...]


class Expressions:
    def __init__(self, rng, rank, oddness):
        """`rank` is that of most blocks, and `oddness` the chance that an address is not a plain one."""
        self.rank, self.oddness = rank, oddness
        self.rng, self.scope, self.numbers, self.arrays = rng, [], {}, {}
        self.dtypes = [rng.choice(DTYPES) for _ in range(rng.choice((1, 2, 2, 3)))]
        self.factors = ("float16", "float16", "bfloat16", "float32")  # of products
        self.sizes = [rng.choice((1, 2, 4, 4, 8, 16, 16, 16, 32, 32, 64)) for _ in range(3)]
        if self.rank < 3 and rng.random() < 0.4:
            self.sizes[0] = rng.choice((64, 128, 256, 512, 1024) if self.rank == 1 else (64, 128, 256))
        # The option `check` refuses a kernel that uses masked-off lanes without saying what they hold.
        self.always_pads = rng.random() < 0.5
        # For each axis, the variables that hold its usual index and mask.
        self.indices, self.masks = {}, {}

    def one_of(self, *options):
        """Options are pairs of a weight and a function that builds the choice."""
        return self.rng.choices([build for _, build in options], [weight for weight, _ in options])[0]()

    def chance(self, probability):
        return self.rng.random() < probability

    def shape(self, axes):
        return tuple(self.sizes[each] for each in axes)

    def is_small(self, axes):
        return math.prod(self.shape(axes)) <= 4096

    def some_axes(self, among=range(3), most=3):
        count = min(self.rng.choice((self.rank,) * 5 + tuple(range(self.rank + 1))), len(among), most)
        axes = self.rng.sample(among, count) if self.chance(0.35) else list(among)[:count]
        return tuple(axes) if self.is_small(axes) else tuple(axes[:1])

    def spare_axis(self, axes):
        return next(iter(self.shuffled(x for x in range(3) if x not in axes and self.is_small((*axes, x)))), None)

    def shuffled(self, items):
        items = list(items)
        return tuple(self.rng.sample(items, len(items)))

    def argument(self, value):
        name = f"n{len(self.numbers)}"
        self.numbers[name] = value
        return name

    def number(self, value):
        """Known at compile time, or only at run time."""
        return self.argument(value) if self.chance(0.5) else f"({value})"

    def array(self, dtype, values=None, **more):
        name = f"a{len(self.arrays)}"
        values = values or self.rng.choice(("small",) * (8 if dtype in FLOATS else 1) + ("wide", "special"))
        self.arrays[name] = Array(dtype, values, **more)
        return name

    def laid_out(self, text, own, axes):
        """`text`, whose shape is `own`, arranged to broadcast to `axes`."""
        order = tuple(own.index(each) for each in axes if each in own)
        if order != tuple(sorted(order)):
            text = f"tl.permute({text}, {order})"
        if len(own) in (0, len(axes)):
            return text
        return f"{text}[{', '.join(':' if each in own else 'None' for each in axes)}]"

    def whole(self, text, axes):
        return f"tl.broadcast_to({text}, {self.shape(axes)})" if axes else text

    def variable(self, role, axes, dtype=None):
        """A variable's value, the later ones more often; or None."""
        found = [x for x in self.scope if x.role == role and set(x.axes) <= set(axes) and dtype in (None, x.dtype)]
        if not found:
            return None
        chosen = self.rng.choices(found, [(n + 1) * (1 + len(x.axes)) ** 2 for n, x in enumerate(found)])[0]
        return self.laid_out(chosen.name, chosen.axes, axes)

    # Indices

    def lane(self, axis, axes):
        return self.laid_out(f"tl.arange(0, {self.sizes[axis]})", (axis,), axes)

    def scalar(self):
        return self.one_of(
            (3, lambda: self.variable("index", ()) or "tl.program_id(0)"),
            (1, lambda: f"tl.program_id({self.rng.choice((0, 0, 1, 2))})"),
            # Not 1, which Triton makes a constant: `//` and `%` of constants round down, as in Python.
            (2, lambda: self.argument(self.rng.choice((0, 4, 2, 3, 5, 16, 19, -1, -7)))),
            (1, lambda: f"tl.load({self.array('int32', 'index')} + {self.scalar()})"),
            (0.1, lambda: "tl.num_programs(0)"),
        )

    def index(self, axes, depth=2):
        """A signed integer of 32 or 64 bits that is mostly small."""
        rng = self.rng
        if not depth:
            if not axes:
                return self.scalar()
            axis = rng.choice(axes)
            return self.one_of(
                (4, lambda: self.laid_out(self.indices[axis], (axis,), axes)),
                (2, lambda: self.lane(axis, axes)),
                (2, lambda: self.variable("index", axes)),
            )

        def x():
            return self.index(axes, rng.randrange(depth))

        def limit():
            return self.scalar() if self.chance(0.3) else self.number(rng.randrange(-3, 70))

        def divisor():
            return self.number(rng.choice(DIVISORS) * (-1 if self.chance(0.04) else 1))

        def through(dtype):
            far = rng.choice((0, 2 ** (bits(dtype) - 1), 2 ** bits(dtype))) - rng.randrange(40)
            moved = f"({x()}.to(tl.int64) + {self.number(far if bits(dtype) < 64 else 0)}).to(tl.{dtype})"
            if bits(dtype) >= 32 or self.chance(0.3):
                moved = f"({moved} {rng.choice(('%', '%', '&'))} {rng.choice((15, 31, 32, 63, 100))})"
            return f"{moved}.to(tl.{rng.choice(('int32', 'int64'))})"

        def hashed():
            mixed = f"({x()}.to(tl.int32) * {self.number(rng.choice((1103515245, -1640531535, 2**27, 2**30 + 1)))})"
            return rng.choice((f"({mixed} >> 26)", f"({mixed} % {divisor()})", f"(({mixed} >> 7) & 63)"))

        return self.one_of(
            (3, lambda: f"({x()} {rng.choice('++-')} {limit()})"),
            (2, lambda: f"({x()} {rng.choice('++-')} {x()})"),
            (1.5, lambda: f"({limit()} - {x()})"),
            (2, lambda: f"({x()} * {self.number(rng.choice((2, 3, 4, -1, -3, 0, 1)))})"),
            (4, lambda: f"({x()} % {divisor()})"),
            (2, lambda: f"({x()} // {divisor()})"),
            (1, lambda: f"({x()} {rng.choice(('>>', '>>', '<<'))} {self.number(rng.randrange(6))})"),
            (1.5, lambda: f"({x()} & {self.number(rng.choice((1, 7, 15, 31, 63, 0, 24, -16, -1)))})"),
            (2.5, lambda: f"tl.{rng.choice(('minimum', 'maximum'))}({x()}, {limit() if self.chance(0.8) else x()})"),
            (1.5, lambda: f"tl.where({self.condition(axes, depth - 1)}, {x()}, {x() if self.chance(0.7) else 0})"),
            (1.5, lambda: f"{x()}.to(tl.{rng.choice(('int64', 'int64', 'int32'))})"),
            (1.5, lambda: through(rng.choice(INTEGERS))),
            (1.5, lambda: self.table(axes, rng.choice(("int32", "int64")))),
            (0.7, hashed),
            (0.5, lambda: rng.choice((f"tl.abs({x()})", f"({x()} ^ 5)", f"({x()} | 16)", f"({x()} * {x()} % 61)"))),
        )

    def table(self, axes, dtype):
        """Indices or mask bits from memory."""
        own = self.some_axes(axes, most=1) if self.chance(0.7) else axes
        pointer = self.whole(f"{self.array(dtype, 'index')} + {self.plain_offset(own)}", own)
        mask = f", mask={self.usual_mask(own)}" if own and self.chance(0.6) else ""
        mask += ", other=0" if mask and self.always_pads else ""
        return self.laid_out(f"tl.load({pointer}{mask})", own, axes)

    def plain_offset(self, axes):
        """Rows, perhaps padded or transposed; no two lanes are alike."""
        terms, stride = [], 1
        for axis in self.shuffled(axes) if self.chance(0.3) else axes[::-1]:
            index = self.laid_out(self.indices[axis], (axis,), axes) if self.chance(0.5) else self.lane(axis, axes)
            terms.insert(0, index if stride == 1 else f"{index} * {self.number(stride)}")
            stride *= self.sizes[axis] + self.rng.choice((0, 0, 1, 3))
        return f"({' + '.join(terms)})" if axes else self.scalar()

    def offset(self, axes):
        """What is added to a pointer: one or more terms."""
        rng = self.rng
        if not self.chance(self.oddness):
            return self.plain_offset(axes)

        def strided():
            terms, stride = [], rng.choice(STRIDES)
            for axis in self.shuffled(axes) if self.chance(0.3) else axes[::-1]:
                index = self.whole(self.index((axis,), rng.choice((0, 1, 1, 2, 3))), (axis,))
                index = self.laid_out(index, (axis,), axes)
                terms += [f"{index} * {self.number(stride)}"] if self.chance(0.93) else []
                stride = (abs(stride) or 1) * (self.sizes[axis] + rng.randrange(3)) * rng.choice((1, 1, 1, -1))
            return " + ".join(self.shuffled(terms)) or self.scalar()

        def unravelled():
            flat, inner, middle = self.plain_offset(axes), rng.choice(DIVISORS), rng.choice(DIVISORS[:8])
            inner, middle, pitch = self.number(inner), self.number(middle), inner + rng.randrange(4)
            parts = f"{flat} % {inner}", f"{flat} // {inner} % {middle}", f"{flat} // {inner} // {middle}"
            strides = rng.choice(((1, pitch, pitch * 24), (24, 1, pitch * 24), (1, 0, pitch), (0, 1, 32)))
            return " + ".join(f"{part} * {self.number(stride)}" for part, stride in zip(parts, strides, strict=True))

        def wrapping():
            # The sum leaves 32 bits and comes back.
            far = rng.choice((2**31 - 1, 2**31 - 20, 2**30))
            return f"(({strided()}).to(tl.int32) + {self.argument(far)} - {self.argument(far)})"

        return self.one_of(
            (4, strided),
            (4, lambda: f"({strided()})"),
            (2, lambda: f"({unravelled()})"),
            (3, lambda: self.index(axes, 3)),
            (0.5, wrapping),
            (0.5, lambda: f"({strided()}).to(tl.{rng.choice(('int8', 'uint8', 'int16', 'uint16', 'uint32'))})"),
        )

    def base(self, role, dtype):
        if role == "source":
            return self.array(dtype)
        known = [name for name, x in self.arrays.items() if x.private and x.dtype == dtype and not x.alias_of]
        if not known or self.chance(0.2):
            return self.array(dtype, private=True)
        name = self.rng.choice(known)
        if self.chance(0.7):
            return name
        return self.array(dtype, private=True, alias_of=name, start=self.rng.choice((0, 1, 5, 16, -3)))

    def pointer(self, role, dtype, axes):
        if self.chance(0.6) and (known := self.variable(role, axes, dtype)):
            return self.whole(known if self.chance(0.6) else f"{known} + {self.index(axes, 1)}", axes)
        base = self.base(role, dtype)
        if self.chance(self.oddness / 5):
            base = f"tl.where({self.condition(axes if self.chance(0.5) else (), 1)}, {base}, {self.base(role, dtype)})"
        return self.whole(f"{base} + {self.offset(axes)}", axes)

    # Masks

    def condition(self, axes, depth=2):
        rng = self.rng

        def comparison():
            own = (rng.choice(axes),) if axes and self.chance(0.7) else axes
            index = self.index(own, rng.choice((0, 0, 1, 2)) if depth else 0)
            reach = max(self.shape(own), default=3)
            limit = self.number(rng.randrange(-1, reach + 3)) if self.chance(0.7) else self.index(own, 0)
            if self.chance(0.08):
                # Some lanes overflow.
                far = 2**31 - 1 - rng.randrange(reach + 3)
                index, limit = f"({index} + {self.number(far)})", self.number(rng.choice((0, far, 2**31 - 1)))
            elif self.chance(0.08):
                dtype = rng.choice(INTEGERS)
                index, limit = f"{index}.to(tl.{dtype})", f"{self.argument(rng.randrange(-3, reach))}.to(tl.{dtype})"
            text = f"({f' {rng.choice(RELATIONS)} '.join(self.shuffled((index, limit)))})"
            return text if own == axes else self.laid_out(self.whole(text, own), own, axes)

        def x():
            return self.condition(axes, depth - 1)

        return self.one_of(
            (6, comparison),
            (2, lambda: self.variable("mask", axes) or comparison()),
            (1 if depth and axes else 0, lambda: self.condition((), depth - 1)),
            (3 if depth else 0, lambda: f"({x()} {rng.choice('&&&||^')} {x()})"),
            (0.5 if depth else 0, lambda: f"(~{x()})"),
            (0.7, lambda: self.table(axes, "int1")),
        )

    def usual_mask(self, axes):
        return f"({' & '.join(self.laid_out(self.masks[axis], (axis,), axes) for axis in axes)})"

    def mask(self, axes):
        """Or None, for no mask."""
        masked = [axis for axis in axes if self.chance(0.8)]
        terms = [self.laid_out(self.masks[axis], (axis,), axes) for axis in masked]
        if self.chance(self.oddness / 2 + 0.04):
            terms = [*(terms if self.chance(0.6) else []), self.condition(axes)]
        return f"({' & '.join(terms)})" if terms else None

    # Data

    def constant(self, dtype, padding=False):
        if dtype == "int1":
            return self.rng.choice(("True", "False"))
        if dtype in FLOATS + FP8:
            extremes = ("float('inf')", "-float('inf')", "-float('inf')", "float('nan')") if padding else ()
            return self.rng.choice(("0.0", "0.0", "1.0", "2.0", "(-1.0)", "0.5", "3.0", "(-6.0)", *extremes))
        largest = 2 ** (bits(dtype) - (dtype[0] == "i")) - 1
        return str(self.rng.choice((0, 1, 2, 3, 7, 100, largest, *(("(-1)", "(-5)") if dtype[0] == "i" else ()))))

    def load(self, dtype, axes, pointer=None):
        pointer = pointer or self.pointer("target" if self.chance(0.2) else "source", dtype, axes)
        keywords = ", volatile=True" if self.chance(0.01) else ""
        if mask := self.mask(axes):
            keywords += f", mask={mask}" + self.one_of(
                (0 if self.always_pads else 6, lambda: ""),
                (5, lambda: f", other={self.constant(dtype, padding=True)}"),
                (1, lambda: f", other={self.data(dtype, axes if self.chance(0.6) else (), 0)}"),
            )
        return f"tl.load({pointer}{keywords})"

    def leaf(self, dtype, axes):
        def narrower():
            own = self.some_axes(axes, most=len(axes) - 1)
            return self.laid_out(self.load(dtype, own), own, axes)

        def converted():
            known = self.variable("data", axes)
            return f"{known}.to(tl.{dtype})" if known else self.load(dtype, axes)

        return self.one_of(
            (10, lambda: self.variable("data", axes, dtype) or converted()),
            (2, converted),
            (5, lambda: self.load(dtype, axes)),
            (1.5 if axes else 0, narrower),
            (1, lambda: f"{self.index(axes, 1)}.to(tl.{dtype})"),
            (0.5, lambda: f"tl.full({self.shape(axes)}, {self.constant(dtype)}, tl.{dtype})"),
        )

    def block(self, dtype, axes, depth):
        return self.whole(self.data(dtype, axes, depth), axes)

    def data(self, dtype, axes, depth=2):
        if not depth:
            return self.leaf(dtype, axes)
        spare, below = self.spare_axis(axes), self.rng.randrange(depth)
        reducible = spare is not None and len(axes) < max(self.rank, 2)
        multiplies = len(axes) == 2 and spare is not None and dtype != "int1"
        multiplies = multiplies and self.is_small((axes[0], spare)) and self.is_small((axes[1], spare))

        def narrower():
            own = self.some_axes(axes, most=len(axes) - 1)
            return self.laid_out(self.block(dtype, own, depth), own, axes)

        return self.one_of(
            (10, lambda: self.elementwise(dtype, axes, depth)),
            (1.5, lambda: f"{self.data(self.rng.choice(self.dtypes), axes, below)}.to(tl.{dtype})"),
            (6 if reducible else 0, lambda: f"{self.reduction(dtype, axes, spare, depth - 1)}.to(tl.{dtype})"),
            (2 if axes else 0, narrower),
            (0.8 if axes else 0, lambda: f"{self.scan(dtype, axes, below)}.to(tl.{dtype})"),
            (1.5 if axes else 0, lambda: self.rearrangement(dtype, axes, below)),
            (2.5 if multiplies else 0, lambda: self.dot(dtype, axes, spare, below)),
        )

    def elementwise(self, dtype, axes, depth):
        rng = self.rng

        def x(dtype=dtype):
            return self.data(dtype, axes, rng.randrange(depth))

        def y(padding=False):
            return self.constant(dtype, padding) if self.chance(0.5 if padding else 0.25) else x()

        def comparison():
            other = rng.choice(self.dtypes)
            return f"({x(other)} {rng.choice(RELATIONS)} {x(other) if self.chance(0.6) else self.constant(other)})"

        def select():
            condition = comparison() if self.chance(0.4) else self.mask(axes) or self.condition(axes)
            return f"tl.where({condition}, {', '.join((x(), y(True))[:: rng.choice((1, 1, 1, -1))])})"

        if dtype == "int1":
            return self.one_of((3, comparison), (2, lambda: f"({x()} {rng.choice('&|^')} {x()})"), (1, select))
        shared = (
            (8, lambda: f"({x()} {rng.choice('++-**')} {y()})"),
            (1.5, lambda: f"({x()} * {y()} {rng.choice('+-')} {y()})"),
            (2, lambda: f"tl.{rng.choice(('minimum', 'maximum'))}({x()}, {y()})"),
            (3, select),
            (1, lambda: f"{rng.choice(('tl.abs', 'tl.abs', ''))}(-{x()})"),
        )
        if dtype in FLOATS:
            wide = dtype if dtype == "float64" else "float32"
            return self.one_of(
                *shared,
                (1.5, lambda: f"({' / '.join(self.shuffled((x(), y())))}).to(tl.{dtype})"),
                (0.7, lambda: f"tl.exp2({x(wide)}).to(tl.{dtype})"),
                (0.3, lambda: f"tl.sqrt(tl.abs({x(wide)})).to(tl.{dtype})"),
            )
        return self.one_of(
            *shared,
            (2, lambda: f"({x()} {rng.choice('&|^')} {y()})"),
            (1, lambda: f"({x()} {rng.choice(('<<', '>>'))} {rng.choice((3, 7, f'({x()} & 7)'))})"),
            (2, lambda: f"({x()} {rng.choice(('//', '%'))} {x() if self.chance(0.6) else rng.choice(DIVISORS)})"),
        )

    def reduction(self, dtype, axes, spare, depth):
        position = self.rng.randrange(len(axes) + 1)
        own = (*axes[:position], spare, *axes[position:])
        if not axes and self.chance(0.3):
            own, position = self.some_axes() or own, None
        x = self.block(dtype, own, depth)
        if dtype == "int1":
            return f"tl.{self.rng.choice(('min', 'max', 'xor_sum'))}({x}, {position})"
        integer = dtype in INTEGERS
        return self.one_of(
            (8, lambda: f"tl.{self.rng.choice(('sum', 'sum', 'min', 'max'))}({x}, {position})"),
            (0.7 * (position is not None), lambda: f"tl.argmax({x}, {position})"),
            (0.7, lambda: f"tl.reduce({x}, {position}, smaller)"),
            (2 * integer, lambda: f"tl.reduce({x}, {position}, {self.rng.choice(('product', 'larger'))})"),
            (integer, lambda: self.either(f"tl.reduce(({x}, {self.block('int16', own, 0)}), {position}, sum_and_or)")),
        )

    def either(self, pair):
        return f"{pair}[{self.rng.randrange(2)}]"

    def scan(self, dtype, axes, depth):
        dtype = "int32" if dtype == "int1" else dtype
        x, axis, reverse = self.block(dtype, axes, depth), self.rng.randrange(len(axes)), self.chance(0.3)
        integer, start = dtype in INTEGERS, "tl.associative_scan"
        return self.one_of(
            (3, lambda: f"tl.cumsum({x}, {axis}, {reverse})"),
            (1, lambda: f"{start}({x}, {axis}, smaller, {reverse})"),
            (integer, lambda: f"{start}({x}, {axis}, last_odd, {reverse})"),
            (integer, lambda: f"{start}(({x}, {self.block(dtype, axes, 0)}), {axis}, recurrence, {reverse})[1]"),
        )

    def rearrangement(self, dtype, axes, depth):
        shape, rank, axis = self.shape(axes), len(axes), self.rng.randrange(len(axes))

        def x(own=axes):
            return self.block(dtype, own, depth)

        def halves():
            both = f"tl.reshape(tl.interleave({x()}, {x()}), {(2, *shape)})"
            return self.either(f"tl.split(tl.permute({both}, {(*range(1, rank + 1), 0)}))")

        def shuffle():
            folded = self.rng.choice([(size, math.prod(shape) // size) for size in (1, 2, 4, 16) if size <= max(shape)])
            return f"tl.reshape(tl.permute(tl.reshape({x()}, {folded}), (1, 0)), {shape})"

        def gathered():
            index = self.whole(f"({self.index(axes, 1)} & {shape[axis] - 1}).to(tl.int32)", axes)
            return f"tl.gather({x()}, {index}, {axis})"

        def transposed():
            own = self.shuffled(axes)
            return self.laid_out(x(own), own, axes)

        return self.one_of(
            (2, lambda: f"tl.reshape({x(self.shuffled(axes))}, {shape})"),
            (3 if rank > 1 else 0, transposed),
            (1, lambda: self.either(f"tl.split(tl.join({x()}, {x()}))")),
            (1, lambda: f"tl.flip({x()}, {axis})"),
            (1, halves),
            (1, shuffle),
            (1, gathered),
        )

    def dot(self, dtype, axes, inner, depth, start=None):
        narrow = self.rng.choice(self.factors)
        narrow, wide = ("int8", "int32") if dtype in INTEGERS else (narrow, "float32")
        if dtype == "float64" and self.chance(0.5):
            narrow = wide = dtype

        def operand(axes):
            own = axes[::-1] if self.chance(0.3) else axes
            text = self.load(narrow, own) if self.chance(0.6) else self.block(narrow, own, depth)
            return self.laid_out(text, own, axes)

        operands = [operand((axes[0], inner)), operand((inner, axes[1]))]
        if start or self.chance(0.3):
            operands.append(f"{start}.to(tl.{wide})" if start else self.block(wide, axes, 0))
        if narrow == "float32" and self.chance(0.5):
            operands.append("input_precision='ieee'")
        return f"tl.dot({', '.join(operands)}).to(tl.{dtype})"
