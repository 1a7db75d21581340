"""What quantised and sampling kernels do: small integers, packed words, tables, roundings, sorts and compaction."""

import math

from .addressing import Addressing
from .expressions import RELATIONS
from .tensors import INTEGERS, bits

QUANTISED = ("small_integers", "packed_words", "tables", "quantising", "orderings")


class Quantised(Addressing):
    def kernel(self, feature):
        if feature in QUANTISED:
            self.sizes[:2] = self.rng.choice(((32, 32), (16, 64), (64, 16), (512, 2), (1024, 1), (128, 8)))
        return super().kernel(feature)

    def show(self, dtype, axes, text):
        self.observe(self.define("data", dtype, axes, self.whole(f"({text}).to(tl.{dtype})", axes)))

    def large_axes(self):
        return self.rng.choice(((0, 1), (0, 1), (1, 0), (0,)))

    def small(self, dtype, axes, depth):
        """An integer whose range the compiler can tell."""
        rng, width = self.rng, bits(dtype)

        def x():
            return self.small(dtype, axes, depth - 1)

        def field():
            source = rng.choice(("int8", "uint8", "int32"))
            shift = rng.choice((0, 4, rng.randrange(bits(source)), bits(source) - 8))
            return f"(({self.data(source, axes, 0)} >> {shift}) & {rng.choice((1, 3, 15, 15, 127))}).to(tl.{dtype})"

        return self.one_of(
            (3, field),
            (2, lambda: f"{self.data(rng.choice(('int8', 'uint8', 'int16')), axes, 0)}.to(tl.{dtype})"),
            (1, lambda: f"{self.condition(axes, 0)}.to(tl.{dtype})"),
            (1, lambda: f"{self.lane(rng.choice(axes), axes)}.to(tl.{dtype})"),
            (6 * bool(depth), lambda: f"({x()} {rng.choice('+--*&|^')} {rng.choice((x(), 1, 8, 100))})"),
            (2 * bool(depth), lambda: f"({x()} {rng.choice(('<<', '>>'))} {rng.randrange(min(width, 17))})"),
            (bool(depth), lambda: f"tl.{rng.choice(('minimum', 'maximum'))}({x()}, {x()})"),
            (bool(depth), lambda: f"tl.where({x()} {rng.choice(RELATIONS)} {x()}, {x()}, {x()})"),
        )

    def small_integers(self):
        dtype, axes = self.rng.choice(("int32", "int32", *INTEGERS)), self.large_axes()
        x, axis = self.whole(self.small(dtype, axes, self.rng.randrange(3)), axes), self.rng.randrange(len(axes))
        use, others = self.rng.choice(("sum", "min", "max", "argmax")), (*axes[:axis], *axes[axis + 1 :])
        result = self.rng.choice(("float32", "float16", "bfloat16", "int8", "int16", "int32", "int64"))
        self.one_of(
            (2, lambda: self.show(result, axes, x)),
            (2, lambda: self.show(result, others, f"tl.{use}({x}, {axis}).to(tl.int32) + {self.scalar()}")),
            (1, lambda: self.show(result, others, f"tl.{use}({x}, {axis})")),
            (1, lambda: self.show(result, axes, f"tl.cumsum({x}, {axis}, {self.chance(0.3)})")),
        )

    def packed_words(self):
        dtype, axes, width = (
            self.rng.choice(("int32", "uint32", "uint8", "int16")),
            self.large_axes(),
            self.rng.choice((2, 4)),
        )
        run = min(bits(dtype) // width, self.sizes[0])
        lanes = self.laid_out(self.indices[0], (0,), axes) if self.chance(0.5) else self.lane(0, axes)
        if self.chance(0.3):
            lanes = f"({lanes} % {self.argument(self.rng.choice((16, 48, 64, 50, -32, 0)))})"
        across = f" + {self.lane(1, axes)} * {self.number(4096)}" if len(axes) > 1 else ""
        pointer = self.whole(f"{self.array(dtype, 'wide')} + {lanes} // {run}{across}", axes)
        mask = f", mask={self.usual_mask(axes)}, other=0" if self.chance(0.5) else ""
        order = self.rng.choice((f"{lanes} % {run}", f"({run - 1} - {lanes} % {run})", f"({lanes} & {run - 1})"))
        fields = f"((tl.load({pointer}{mask}) >> ({order} * {width}).to(tl.{dtype})) & {2**width - 1})"
        self.show(
            self.rng.choice(("float16", "int32")), axes, f"{fields}.to(tl.int32) - {self.small('int32', axes, 0)}"
        )

    def tables(self):
        dtype, axes, size = self.mostly_float(), self.large_axes(), self.rng.choice((2, 8, 16, 16, 64))
        index = self.define("data", "int32", axes, f"{self.block('int32', axes, 0)} & {size - 1}").name

        def chain():
            text = self.constant(dtype)
            for number in self.shuffled(range(min(size, 8))):
                text = f"tl.where({index} {self.rng.choice(('==', '==', *RELATIONS))} {number}, {number + 2}.0, {text})"
            return text if "float" in dtype else index

        def loads():
            table = self.array(dtype)
            return f"{self.load(dtype, axes, f'{table} + {index}')} + tl.load({table} + ({index} >> 1))"

        self.maybe_in_a_loop(lambda: self.show(dtype, axes, self.one_of((1, chain), (2, loads))))

    def quantising(self):
        axes, rounding = self.large_axes(), self.rng.choice(("rint", "round", "floor", "ceil", "trunc"))
        x = self.define(
            "data", "float32", axes, f"{self.block('float32', axes, 0)} * {self.rng.choice((0.5, 32.0))}"
        ).name
        low, high = self.rng.choice(((-128.0, 127.0), (0.0, 255.0), (-7.5, 7.5), (-129.0, 128.0)))
        text = self.rng.choice(
            (
                x,
                f"libdevice.{rounding}({x})",
                f"tl.minimum(tl.maximum(libdevice.{rounding}({x}), {low}), {high})",
                f"libdevice.{rounding}(tl.maximum(tl.minimum({x}, {high}), {low}))",
                f"{x} / (tl.maximum(tl.max(tl.abs({x}), None), 1e-6) / 64.0)",
            )
        )
        self.show(self.rng.choice(("int8", "int8", "uint8", "int32", "float32")), axes, text)

    def orderings(self):
        dtype, axes = self.rng.choice(INTEGERS), self.large_axes()

        def compact():
            keep = self.define(
                "data", "int1", (0,), f"{self.block('uint8', (0,), 0)} % {self.rng.choice((2, 60))} == 1"
            )
            place = f"{self.array(dtype, private=True)} + tl.cumsum({keep.name}.to(tl.int32), 0)"
            self.emit(f"tl.store({place}, {self.block(dtype, (0,), 0)}, mask={keep.name} & {self.usual_mask((0,))})")

        def count():
            numbers = f"tl.reshape({self.block('int32', axes, 0)}, ({math.prod(self.shape(axes))},))"
            self.show("int32", (2,), f"tl.histogram({numbers}, {self.sizes[2]})")

        def sort():
            self.show(dtype, axes, f"tl.sort({self.block(dtype, axes, 0)}, descending={self.chance(0.5)})")

        self.one_of((2, compact), (1, count), (1, sort))
