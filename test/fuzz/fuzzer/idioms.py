"""Ways in which production kernels say things, which passes look for and plain chance seldom draws."""

from .expressions import RELATIONS
from .statements import Statements

IDIOMS = ("picked_lanes", "triangles", "rows_in_place", "running_sums", "single_elements")


class Idioms(Statements):
    def kernel(self, feature):
        if feature == "triangles":
            self.sizes[:2] = self.rng.choice(((32, 32), (32, 32), (16, 64), (64, 32), (64, 64)))
        return super().kernel(feature)

    def mostly_float(self):
        return self.rng.choice(("float32", "float32", "float16", "bfloat16", *set(self.dtypes[:1]) - {"int1"}))

    def maybe_in_a_loop(self, action):
        self.for_loop([action]) if self.chance(0.5) else action()

    def origin_of_indices(self):
        """Their type, and a scalar for them to start from: mostly zero, else so that some lanes wrap."""
        dtype = self.rng.choice(("int32", "int32", "int64", "int64", "uint32", "int16"))
        top = 2 ** {"int32": 31, "int64": 63, "uint32": 32, "int16": 15}[dtype]
        far = self.rng.choice((top, top, min(top, 2**31))) - self.rng.randint(1, 80)
        return dtype, f"{self.argument(far)}.to(tl.{dtype})" if self.chance(0.3) else "0"

    def ramp(self, axis, axes, dtype, origin):
        lanes = self.laid_out(self.indices[axis], (axis,), axes) if self.chance(0.4) else self.lane(axis, axes)
        slope = f" * {self.rng.choice((2, -1))}" if self.chance(0.1) else ""
        shift = f" + ({self.scalar()} * {self.rng.choice((1, 1, 32))}).to(tl.{dtype})" if self.chance(0.35) else ""
        if self.chance(0.4):  # moved, and only then widened
            size = self.sizes[axis]
            lanes = f"{self.rng.choice(('tl.program_id(0) % 2', self.scalar()))} * {size} + {size} + {lanes}"
        return f"({origin}{shift} + ({lanes}{slope}).to(tl.{dtype}))"

    def arm(self, dtype, axes):
        return self.one_of(
            (3, lambda: self.constant(dtype, padding=True)),
            (1, lambda: self.data(dtype, (), self.rng.randrange(3))),
            (2, lambda: self.data(dtype, axes, self.rng.randrange(2))),
        )

    def picked_lanes(self):
        dtype, axes = self.mostly_float(), self.some_axes() or (0,)
        block = self.define("data", dtype, axes, self.block(dtype, axes, 0))

        def pick():
            axis, (kind, origin), is_equal = self.rng.choice(axes), self.origin_of_indices(), self.chance(0.8)
            sides = self.shuffled((self.ramp(axis, axes, kind, origin), f"({origin} + {self.scalar()}.to(tl.{kind}))"))

            def select(*arms):
                return f"tl.where({(' == ' if is_equal else ' != ').join(sides)}, {', '.join(arms[:: is_equal or -1])})"

            if self.chance(0.5):
                self.emit(f"{block.name} = {select(self.arm(dtype, axes), block.name)}.to(tl.{dtype})")
                return
            use, rest = self.rng.choice(("sum", "sum", "max", "min")), self.constant(dtype, padding=True)
            picked = select(block.name, "0" if use == "sum" and self.chance(0.8) else rest)
            along = axis if self.chance(0.9) else self.rng.choice(axes)
            text, left = f"tl.{use}({picked}, {axes.index(along)})", tuple(each for each in axes if each != along)
            self.observe(self.define("data", dtype, left, f"{text}.to(tl.{dtype})"))

        self.maybe_in_a_loop(pick)
        self.observe(block)

    def triangles(self):
        def select():
            dtype, axes, (kind, origin) = self.mostly_float(), self.shuffled((0, 1)), self.origin_of_indices()
            sides = [self.ramp(axis, axes, kind, origin) for axis in self.shuffled(axes)]
            terms = [f"({f' {self.rng.choice(RELATIONS)} '.join(sides)})"]
            terms += [mask] if self.chance(0.5) and (mask := self.mask(axes)) else []
            arms = [self.block(dtype, axes, self.rng.randrange(2)), self.arm(dtype, axes)]
            text = f"tl.where({' & '.join(self.shuffled(terms))}, {', '.join(arms[:: self.rng.choice((1, 1, -1))])})"
            dtype = "float16" if self.chance(0.3) else dtype
            self.observe(self.define("data", dtype, axes, f"{text}.to(tl.{dtype})"))

        self.maybe_in_a_loop(select)

    def rows_in_place(self):
        """Each turn stores a block at, beside or across the one that a later turn loads."""
        dtype, axes = self.mostly_float(), self.some_axes(most=2) or (0,)
        pointer = self.define("target", dtype, axes, self.pointer("target", dtype, axes)).name
        size, turn = self.sizes[axes[-1]], self.counter()
        step = self.rng.choice((size, size, -size, size - 1, size + 1, 1, 0, 2 * size, 5000))
        with self.nested(f"for {turn} in range(0, {self.number(self.rng.choice((2, 3, 5)))}, 1):"):
            place = f"{pointer} + {turn} * {self.number(step)}"
            old = self.define("data", dtype, axes, self.load(dtype, axes, place)).name
            ahead = self.rng.choice((0, 0, step, 2 * step, 1, -1, size - 1))
            self.emit(f"tl.store({place} + {ahead}, {old} + {self.data(dtype, axes, 0)}{self.masking(axes)})")

    def running_sums(self):
        """A loop, often of one turn, keeps a sum for each lane, and those are reduced after it."""
        dtype, axes = self.mostly_float(), self.some_axes(most=2) or (0,)
        axis, use = self.rng.choice(axes), self.rng.choice(("sum", "max", "min"))
        with self.tiles(axis, dtype, axes, self.rng.choice((1, 1, 2))) as total:
            other = self.rng.choice((0, 0, self.constant(dtype, padding=True)))
            block = f"tl.load({self.pointer('source', dtype, axes)}, mask={self.usual_mask(axes)}, other={other})"
            x, old = self.define("data", dtype, axes, block).name, total.name
            steps = f"{old} + {x}", f"{old} - {x} * {x}", f"tl.maximum({old}, tl.abs({x}))", f"tl.minimum({x}, {old})"
            self.emit(f"{old} = ({self.rng.choice(steps)}).to(tl.{dtype})")
        left = tuple(each for each in axes if each != axis)
        self.observe(self.define("data", dtype, left, f"tl.{use}({total.name}, {axes.index(axis)}).to(tl.{dtype})"))

    def single_elements(self):
        """A loop loads, chooses and stores scalars. Its turns mostly keep apart, and sometimes only nearly do."""
        rng, dtype, turn = self.rng, self.rng.choice(self.dtypes), self.counter()
        slope, step, source = rng.choice((1, 1, 2, 2, 3, -1, -2)), rng.choice((1, 1, 1, 2, 3)), self.array(dtype)
        target, start = self.array(dtype, private=True), rng.choice((0, 0, -2, f"{self.scalar()} % 5"))
        trips = rng.choice((self.argument(rng.choice((0, 1, 7, 40, 530))), 8, 21, f"tl.minimum({self.scalar()}, 12)"))
        reach = abs(slope) * step * rng.choice((1, 1, 3))

        def place():
            return f"{target} + {turn} * {slope} + {rng.randrange(reach)}"

        def work():
            if self.chance(0.4):
                self.emit(f"{x.name} = tl.load({place()})")
            self.emit(
                f"{x.name} {'^' if dtype == 'int1' else '+'}= {self.data(dtype, (), rng.randrange(2))}.to(tl.{dtype})"
            )
            if self.chance(0.4):
                self.emit(f"tl.store({place()}, {x.name}{self.masking(())})")
            if self.depth < 3 and self.chance(0.5):
                for header in (f"if {self.condition((), 1)} ^ ({turn} % 3 == 0):", "else:")[: rng.choice((1, 2))]:
                    with self.nested(header):
                        work()

        with self.nested(f"for {turn} in range({start}, {trips}, {step}):"):
            self.scope = [each for each in self.scope if not each.axes]
            self.define("index", "int32", (), f"{turn}.to(tl.int32)")
            x = self.define("data", dtype, (), f"tl.load({source} + {turn})")
            work()
            self.emit(f"tl.store({place()}, {x.name})")
