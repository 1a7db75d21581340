"""Ways in which convolutions, rotary embeddings and routed experts address memory."""

from contextlib import ExitStack

from .idioms import Idioms

ADDRESSING = ("windows", "taps", "even_and_odd", "routed_product", "scatter_then_gather", "shared_scalars")


class Addressing(Idioms):
    def kernel(self, feature):
        if feature == "windows":
            self.sizes[:2] = self.rng.choice(((64, 16), (128, 4), (256, 2), (32, 32)))
        elif feature == "taps":
            self.sizes[:2] = self.rng.choice(((16, 16), (64, 8), (8, 32), (32, 32)))
        elif feature == "routed_product":
            self.sizes[:] = 64, 16, 16
        elif feature in ("even_and_odd", "scatter_then_gather"):
            self.sizes[:2] = self.rng.choice(((8, 32), (16, 16), (4, 64)))
        return super().kernel(feature)

    def index_of(self, dtype, text):
        return self.define("index", dtype, (0,), text).name

    def unflattened(self, dtype):
        """The image, the row and the column of a flat index, which may start below zero or wrap, and the width."""
        rng, top = self.rng, 2 ** (int(dtype[-2:]) - 1)
        start = rng.choice((0, 0, 0, rng.randrange(500), -rng.randrange(90), top - rng.randrange(1, 90)))
        flat = self.index_of(dtype, f"{self.indices[0]}.to(tl.{dtype}) + {self.argument(start + 2)}.to(tl.{dtype})")
        sizes = rng.choice((2, 3, 5)), rng.choice((7, 12, 20, 33, 300, -9))
        height, width = (f"{self.argument(each)}.to(tl.{dtype})" if self.chance(0.8) else each for each in sizes)
        plane = f"({height} * {width})"
        image, row, column = rng.choice((
            (f"{flat} // {width} // {height}", f"{flat} // {width} % {height}", f"{flat} % {width}"),
            (f"{flat} // {plane}", f"{flat} // {width} % {height}", f"{flat} - {flat} // {width} * {width}"),
            (f"{flat} // {plane}", f"{flat} % {plane} // {width}", f"{flat} % {plane} % {width}"),
        ))  # fmt: skip
        return [self.index_of(dtype, each) for each in (f"{image} % 5", row, column)]

    def padded(self, index, dtype):
        """Conditions that keep it within limits, perhaps at the top of its type."""
        rng, top = self.rng, 2 ** (int(dtype[-2:]) - 1)
        far = rng.choice((0, 0, 0, 0, top - rng.randint(1, 40)))
        index = f"({index} + {self.argument(far)}.to(tl.{dtype}))" if far else index
        low, high = rng.choice((0, 0, -1, 2, self.argument(2))), self.argument(min(far + rng.randrange(2, 40), top - 1))
        lower = rng.choice((f"({index} >= {low})", f"({index} > {low})", f"({low} <= {index})", f"({low} < {index})"))
        upper = rng.choice((f"({index} < {high})", f"({index} <= {high})", f"({high} > {index})"))
        return rng.choice(([lower, upper], [lower, upper], [lower], [upper]))

    def windows(self):
        kind, dtype = self.rng.choice(("int32", "int32", "int32", "int64", "int16")), self.mostly_float()
        is_flat = self.chance(0.7)
        axes = self.rng.choice(((0,), (0, 1), (1, 0))) if is_flat else (0, 1)
        if is_flat:
            image, row, column = (self.laid_out(each, (0,), axes) for each in self.unflattened(kind))
        else:
            image, row, column = "0", *(f"{self.laid_out(self.indices[x], (x,), axes)}.to(tl.{kind})" for x in axes)

        def tap():
            moved = [
                f"({x} * {self.rng.choice((1, 1, 2, 3))} + ({self.scalar()} % 3 - 1).to(tl.{kind}))"
                for x in (row, column)
            ]
            offset = f"{image} * 900 + {moved[0]} * {self.number(40)} + {moved[1]}"
            offset += f" + {self.lane(1, axes)} * {self.number(50)}" if is_flat and len(axes) > 1 else ""
            terms = [term for each in moved for term in self.padded(each, kind)]
            mask = " & ".join(self.shuffled(terms + [self.usual_mask(axes)] * self.chance(0.6)))
            if self.chance(0.25):
                pointer = self.whole(f"{self.array(dtype, private=True)} + {offset}", axes)
                self.emit(f"tl.store({pointer}, {self.data(dtype, axes, 0)}, mask={mask})")
                return
            pointer, other = self.whole(f"{self.array(dtype)} + {offset}", axes), self.constant(dtype, padding=True)
            self.observe(self.define("data", dtype, axes, f"tl.load({pointer}, mask={mask}, other={other})"))

        self.maybe_in_a_loop(tap)

    def taps(self):
        """Sums blocks that are one another moved along one axis or two, by hand or in loops."""
        rng, axes, kind = self.rng, self.rng.choice(((0,), (0, 1), (0, 1), (1, 0))), self.rng.choice(("int32", "int64"))
        array, pitch, total = self.array("float32", "small"), self.number(rng.choice((70, 128))), f"t{next(self.names)}"
        scale, gap, first = rng.choice((1, 1, 1, 2)), rng.choice((1, 1, 1, 2, 3)), rng.choice((-3, -1, -1, 0))
        limits, other = [self.number(rng.randrange(2, 3 * size)) for size in self.sizes], rng.choice(("0.0", "2.0"))
        form, counts = rng.randrange(4), {axis: rng.choice((1, 3)) for axis in axes} | {rng.choice(axes): 4}
        stays, is_looped, grouping = self.chance(0.3), self.chance(0.4), rng.choice(("{}", "({})"))

        def index(axis, shift):
            start, lanes = f"tl.program_id(0) * {self.sizes[axis]}", f"tl.arange(0, {self.sizes[axis]})"
            spellings = (
                f"({self.indices[axis]} * {scale} + {shift})",
                f"(({start} + {lanes}).to(tl.{kind}) * {scale} + {shift})",
                f"(({start} + {shift}).to(tl.{kind}) + {lanes})",
                f"({start} + {lanes} + {shift}).to(tl.{kind})",
            )
            return self.laid_out(spellings[form], (axis,), axes)

        def add(shifts):
            moved = {
                axis: index(axis, f"({shift} * {gap} + {first})") for axis, shift in zip(axes, shifts, strict=True)
            }
            offset = grouping.format(f" * {pitch} + ".join(moved.values()))
            terms = [f"({each} >= 0)" for each in moved.values()]
            terms += [self.usual_mask(axes)] if stays else [f"({moved[x]} < {limits[x]})" for x in axes]
            self.emit(f"{total} = tl.load({array} + {offset}, mask={' & '.join(terms)}, other={other}) - {total} * 2")

        self.emit(f"{total} = tl.full({self.shape(axes)}, 0, tl.float32)")
        with ExitStack() as nest:
            counters = [self.counter() for _ in axes]
            for counter, axis in zip(counters, axes, strict=True):
                nest.enter_context(
                    self.nested(
                        f"for {counter} in {'range' if is_looped else 'tl.static_range'}(0, {counts[axis]}, 1):"
                    )
                )
            add(counters)
        self.observe(self.define("data", "float32", axes, total))

    def even_and_odd(self):
        dtype, axes = self.mostly_float(), self.rng.choice(((1,), (0, 1)))
        rows = f"{self.lane(0, axes)} * {self.number(2 * self.sizes[1] + self.rng.randrange(3))} + " * (len(axes) - 1)
        at = self.define("index", "int32", axes, f"{rows}{self.lane(1, axes)} * 2").name
        mask = self.define("mask", "int1", axes, self.whole(self.mask(axes) or self.usual_mask(axes), axes)).name
        target = self.array(dtype, private=True)
        source = target if self.chance(0.4) else self.array(dtype)

        def turn():
            halves, shift = [], self.rng.choice((0, 0, 1, 2))
            for half in self.shuffled((0, 1)):
                loaded = f"tl.load({source} + {at} + {half}, mask={mask}, other=1)"
                halves.append(self.define("data", dtype, axes, loaded).name)
                if self.chance(0.15):
                    self.emit(f"tl.store({target} + {at} + {self.rng.randrange(2)}, {halves[0]}, mask={mask})")
            for half, value in zip(self.shuffled((0, 1)), halves, strict=True):
                self.emit(f"tl.store({target} + {at} + {half + shift}, {value}, mask={mask})")
                if self.chance(0.15):
                    self.observe(self.define("data", dtype, axes, f"tl.load({target} + {at} + {shift})"))

        self.maybe_in_a_loop(turn)

    def gathered_rows(self):
        mask = f", mask={self.masks[0]}, other=99" if self.chance(0.6) else ""
        return self.index_of("int32", f"tl.load({self.array('int32', 'index')} + {self.indices[0]}{mask})")

    def routed_product(self):
        rows = self.gathered_rows()
        live = self.define("mask", "int1", (0,), f"{rows} < {self.number(self.rng.choice((0, 2, 3, 9, 40)))}").name
        left = f"{self.array('float16', 'small')} + {rows}[:, None] * 16 + {self.lane(2, (0, 2))}"
        right = f"{self.array('float16', 'small')} + {self.plain_offset((2, 1))}"
        product = f"tl.dot(tl.load({left}, mask={live}[:, None], other=0.0), tl.load({right}))"
        total = self.define("data", "float32", (0, 1), product)
        pointer = f"{self.array('float32', private=True)} + {self.plain_offset((0, 1))}"
        self.emit(f"tl.store({pointer}, {total.name}, mask={live}[:, None] & {self.usual_mask((0, 1))})")
        if self.chance(0.7):  # else the rows beyond the bound may be wanted too
            self.scope.remove(total)

    def scatter_then_gather(self):
        dtype, axes = self.mostly_float(), (0, 1)

        def both():
            at = f"{self.gathered_rows()}[:, None] * {self.number(self.sizes[1])} + {self.lane(1, axes)}"
            self.emit(f"tl.store({self.array(dtype, private=True)} + {at}, {self.constant(dtype)}{self.masking(axes)})")
            self.observe(self.define("data", dtype, axes, self.load(dtype, axes, f"{self.array(dtype)} + {at}")))

        self.maybe_in_a_loop(both)

    def shared_scalars(self):
        dtype, axes, turn = self.mostly_float(), self.some_axes(), self.counter()
        with self.nested(f"for {turn} in range(0, {self.number(self.rng.choice((3, 5, 9)))}, 1):"):
            group = (
                f"({turn} * {self.rng.choice((0, 0, 1))} + tl.program_id(0)) // {self.number(self.rng.choice((2, 3)))}"
            )
            owner = self.define("index", "int32", (), f"tl.load({self.array('int32', 'index')} + {group})").name
            at = self.whole(
                f"{self.array(dtype)} + tl.load({self.array('int32', 'index')} + {owner}) + {self.plain_offset(axes)}",
                axes,
            )
            to = self.whole(f"{self.array(dtype, private=True)} + {turn} * 5000 + {self.plain_offset(axes)}", axes)
            self.emit(f"tl.store({to}, {self.load(dtype, axes, at)}{self.masking(axes)})")
