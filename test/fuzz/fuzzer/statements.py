"""Random statements and kernels."""

import itertools
from contextlib import contextmanager

from .expressions import Expressions, Variable

GRIDS = ((1,), (1,), (2,), (3,), (4,), (5,), (7,), (9,), (2, 2), (3, 2), (2, 3, 2))


class Statements(Expressions):
    def __init__(self, rng, rank, oddness):
        super().__init__(rng, rank, oddness)
        self.grid, self.lines, self.depth, self.names = rng.choice(GRIDS), [], 0, itertools.count()

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def define(self, role, dtype, axes, text):
        variable = Variable(f"{role[0]}{next(self.names)}", role, dtype, axes)
        self.emit(f"{variable.name} = {text}")
        self.scope.append(variable)
        return variable

    @contextmanager
    def nested(self, header):
        saved = list(self.scope), dict(self.indices), dict(self.masks)
        self.emit(header)
        self.depth += 1
        yield
        self.depth -= 1
        self.scope, self.indices, self.masks = saved

    def tile(self, axis, start, extent):
        """Makes the axis's usual index and mask those of a tile that begins at `start`."""
        lanes = f"tl.arange(0, {self.sizes[axis]})"
        dtype = "int64" if self.chance(0.15) else "int32"
        index = self.define("index", dtype, (axis,), f"({start} + {lanes}).to(tl.{dtype})").name
        mask = self.rng.choice((f"{index} < {extent}",) * 4 + (f"{lanes} < {extent} - {start}", f"{extent} >= {index}"))
        self.indices[axis], self.masks[axis] = index, self.define("mask", "int1", (axis,), mask).name

    def extent(self, axis, tiles):
        size = self.sizes[axis]
        ragged = self.rng.randint(max(tiles - 1, 0) * size, tiles * size)
        return self.number(self.rng.choice((ragged,) * 5 + (tiles * size, self.rng.randint(0, tiles * size))))

    def kernel(self, feature):
        for axis, grid_axis in enumerate(self.shuffled(range(3)) if self.chance(0.4) else range(3)):
            tiled = grid_axis < len(self.grid) and self.chance(0.85)
            start = f"tl.program_id({grid_axis}) * {self.sizes[axis]}" if tiled else "0"
            self.tile(axis, start, self.extent(axis, self.grid[grid_axis] if tiled else 1))
        self.new_data(self.rng.randrange(2))
        for statement in self.shuffled([getattr(self, feature)] + [self.statement] * self.rng.randrange(4)):
            statement()
        results = [each for each in self.scope if each.role == "data"]
        for each in results[-self.rng.randint(1, 3) :]:
            self.observe(each)
        return "\n".join(self.lines)

    def observe(self, variable):
        """Stores a variable where nothing overwrites it."""
        offset = self.plain_offset(variable.axes)
        pointer = self.whole(f"{self.array(variable.dtype, private=True)} + {offset}", variable.axes)
        self.emit(f"tl.store({pointer}, {variable.name}{self.masking(variable.axes)})")

    def masking(self, axes):
        return f", mask={mask}" if (mask := self.mask(axes)) else ""

    def statement(self):
        nests = (1, 0.4, 0.15, 0)[self.depth]
        self.one_of(
            (5, self.new_data),
            (1.5, self.new_addressing),
            (3, self.store),
            (1.5, self.update_in_place),
            (0.7, self.atomic),
            (6 if self.depth else 0, self.assign),
            (2 * nests, self.for_loop),
            (1.5 * nests, self.tiled_loop),
            (0.5 * nests, self.product_loop),
            (1.2 * nests, self.while_loop),
            (2 * nests, self.branch),
            (0.3 if not self.depth else 0, self.early_return),
            (0.5 if not self.depth else 0, self.crowd),
            (0.15, lambda: self.emit("tl.debug_barrier()")),
        )

    def new_data(self, depth=None):
        dtype, axes = self.rng.choice(self.dtypes), self.some_axes()
        depth = self.rng.choice((0, 1, 1, 2, 2, 3)) if depth is None else depth
        return self.define("data", dtype, axes, self.block(dtype, axes, depth))

    def long_expression(self):
        self.observe(self.new_data(3))

    def odd_accesses(self):
        usual, self.oddness = self.oddness, 1.0
        dtype, axes = self.rng.choice(self.dtypes), self.some_axes()
        loaded = self.define("data", dtype, axes, self.load(dtype, axes))
        self.oddness = usual
        self.observe(loaded)

    def store_then_load(self):
        dtype, axes = self.rng.choice(self.dtypes), self.some_axes()
        self.store(dtype)
        self.observe(self.define("data", dtype, axes, self.load(dtype, axes, self.pointer("target", dtype, axes))))

    def new_addressing(self):
        axes, role = self.some_axes(), self.rng.choice(("index", "mask", "source", "source", "target"))
        dtype = {"index": self.rng.choice(("int32", "int32", "int64")), "mask": "int1"}.get(role)
        dtype = dtype or self.rng.choice(self.dtypes)
        return self.define(role, dtype, axes, self.fresh(role, dtype, axes))

    def fresh(self, role, dtype, axes):
        if role == "data":
            return self.block(dtype, axes, self.rng.randrange(3))
        if role == "index":
            return self.whole(f"{self.index(axes)}.to(tl.{dtype})", axes)
        return self.whole(self.condition(axes), axes) if role == "mask" else self.pointer(role, dtype, axes)

    def store(self, dtype=None):
        dtype, axes = dtype or self.rng.choice(self.dtypes), self.some_axes()
        pointer, value = self.pointer("target", dtype, axes), self.data(dtype, axes, self.rng.randrange(3))
        self.emit(f"tl.store({pointer}, {value}{self.masking(axes)})")

    def update_in_place(self):
        dtype, axes = self.rng.choice(self.dtypes), self.some_axes()
        pointer = self.define("target", dtype, axes, self.pointer("target", dtype, axes)).name
        old = self.define("data", dtype, axes, self.load(dtype, axes, pointer)).name
        new = f"{old} {'^' if dtype == 'int1' else '+'} {self.data(dtype, axes, 1)}"
        self.emit(f"tl.store({pointer}, {new}{self.masking(axes)})")

    def atomic(self):
        dtype, axes = self.rng.choice(("int32", "int32", "int64", "uint32", "float32")), self.some_axes(most=2)
        use = "add" if dtype == "float32" else self.rng.choice(("add", "add", "min", "max", "and", "or", "xor"))
        if private := self.chance(0.5):
            pointer, use = self.pointer("target", dtype, axes), "xchg" if self.chance(0.15) else use
        else:
            pointer = self.whole(f"{self.array(dtype, 'small')} + {self.offset(axes)}", axes)
        order = self.rng.choice(("", ", sem='relaxed'"))
        text = f"tl.atomic_{use}({pointer}, {self.block(dtype, axes, 0)}{self.masking(axes)}{order})"
        self.define("data", dtype, axes, text) if private and self.chance(0.5) else self.emit(text)

    def some_variable(self):
        return self.rng.choices(self.scope, [6 if each.role == "data" else 1 for each in self.scope])[0]

    def assign(self, variable=None):
        """Changes a variable, which a loop or a branch around it then has to carry."""
        variable = variable or self.some_variable()
        name, role, dtype, axes = variable.name, variable.role, variable.dtype, variable.axes
        twins = [x.name for x in self.scope if x != variable and (x.role, x.dtype, x.axes) == (role, dtype, axes)]
        if twins and self.chance(0.3):
            other = self.rng.choice(twins)
            moved = f"{name} + {self.data(dtype, axes, 0)}" if role == "data" and dtype != "int1" else name
            self.emit(f"{name}, {other} = {other}, {self.rng.choice((name, moved))}")
        elif self.chance(0.2):
            self.emit(f"{name} = {self.fresh(role, dtype, axes)}")
        elif role == "mask":
            self.emit(f"{name} = {name} {self.rng.choice('&&|^')} {self.condition(axes, 1)}")
        elif role == "data":
            operator = self.rng.choice("^|" if dtype == "int1" else "+++-*")
            self.emit(f"{name} = {name} {operator} {self.data(dtype, axes, self.rng.randrange(3))}")
        else:
            step = self.index(axes, 1) if self.chance(0.15) else self.scalar()
            step = f"{step}.to(tl.{dtype})" if role == "index" else step
            self.emit(f"{name} {self.rng.choice('+++-')}= {step if self.chance(0.6) else max(self.sizes)}")

    def carried(self):
        """Defines a few variables for the coming loop or branch to change, and gives them."""
        chosen = [self.new_addressing() for _ in range(self.rng.choice((0, 1, 1, 2)))]
        if self.chance(0.3):
            twin = self.rng.choice([each for each in self.scope if each.role == "data"] + chosen)
            chosen.append(self.define(twin.role, twin.dtype, twin.axes, self.fresh(twin.role, twin.dtype, twin.axes)))
        return [*chosen, [each for each in self.scope if each.role == "data"][-1]]

    def body(self, carried, inner=()):
        actions = [*inner, *(lambda each=each: self.use_and_assign(each) for each in carried if self.chance(0.85))]
        for action in self.shuffled(actions + [self.statement] * self.rng.randint(not actions, 2)):
            action()

    def use_and_assign(self, variable):
        if variable.role == "target":
            value = self.data(variable.dtype, variable.axes, 0)
            self.emit(f"tl.store({variable.name}, {value}{self.masking(variable.axes)})")
        elif variable.role == "source":
            loaded = self.load(variable.dtype, variable.axes, variable.name)
            self.observe(self.define("data", variable.dtype, variable.axes, loaded))
        self.assign(variable)

    def trips(self):
        return self.one_of(
            (4, lambda: self.number(self.rng.choice((0, 1, 2, 2, 3, 3, 5, 9)))),
            (0.2, lambda: self.number(70)),
            (2, lambda: f"({self.scalar()} % 4)"),
        )

    def counter(self):
        return f"k{next(self.names)}"

    def for_loop(self, inner=()):
        carried, name, step = self.carried(), self.counter(), self.rng.choice((1, 1, 1, 1, 2, -1))
        bounds = [self.rng.choice((0, 0, 0, -1, 1, f"{self.scalar()} % 3")), self.trips()][:: 1 if step > 0 else -1]
        with self.nested(f"for {name} in range({bounds[0]}, {bounds[1]}, {self.number(step) if step > 0 else step}):"):
            self.define("index", "int32", (), f"{name}.to(tl.int32)")
            self.body(carried, inner)

    def while_loop(self, inner=()):
        carried, name = self.carried(), self.counter()
        self.emit(f"{name} = {self.rng.choice(('0', self.argument(0)))}")
        extra = f" & {self.decision()}" if self.chance(0.3) else ""
        with self.nested(f"while ({name} < {self.trips()}){extra}:"):
            self.define("index", "int32", (), name)
            self.body(carried, inner)
            self.emit(f"{name} += 1")

    def nested_loops(self):
        inner = self.rng.choice((self.for_loop, self.while_loop, self.branch, self.tiled_loop, self.product_loop))
        self.rng.choice((self.for_loop, self.while_loop, self.branch))([inner])

    @contextmanager
    def tiles(self, axis, dtype, axes, turns=None):
        """A loop along one axis, a tile at a time. Gives a variable to accumulate in."""
        start = self.constant(dtype) if dtype == "int1" or self.chance(0.4) else 0
        total = self.define("data", dtype, axes, f"tl.full({self.shape(axes)}, {start}, tl.{dtype})")
        name, extent = self.counter(), self.extent(axis, turns or self.rng.choice((1, 2, 3, 4)))
        with self.nested(f"for {name} in range(0, {extent}, {self.sizes[axis]}):"):
            self.tile(axis, name, extent)
            yield total

    def tiled_loop(self):
        with self.tiles(self.rng.randrange(3), self.rng.choice(self.dtypes), self.some_axes()) as total:
            self.body([total])

    def product_loop(self):
        (inner, *axes), dtype = self.shuffled(range(3)), self.rng.choice(("float32",) * 5 + ("int32", "float64"))
        with self.tiles(inner, dtype, tuple(axes)) as total:
            if self.chance(0.5):
                self.emit(f"{total.name} = {self.dot(dtype, total.axes, inner, 1, total.name)}")
            else:
                self.emit(f"{total.name} += {self.dot(dtype, total.axes, inner, 1)}")
            if self.chance(0.2):
                self.statement()
        if self.chance(0.5):
            epilogue = f"{total.name} {self.rng.choice('+*')} {self.data(dtype, total.axes, 0)}"
            self.define("data", dtype, total.axes, epilogue)

    def decision(self):
        def any_lane():
            axes = self.some_axes() or (0,)
            return f"(tl.max({self.whole(self.condition(axes, 1), axes)}, None) > 0)"

        return self.one_of(
            (3, lambda: self.condition((), 1)),
            (3, lambda: f"({self.scalar()} % 2 == {self.rng.randrange(2)})"),
            (1, any_lane),
            (1, lambda: f"({self.data(self.rng.choice(self.dtypes), (), 1)}.to(tl.float32) > 0.0)"),
        )

    def branch(self, inner=()):
        carried = self.carried()
        with self.nested(f"if {self.decision()}:"):
            self.body(carried, inner)
        if self.chance(0.5):
            with self.nested("else:"):
                self.body(carried)

    def early_return(self):
        with self.nested(f"if {self.decision()}:"):
            if self.chance(0.5):
                self.store()
            self.emit("return")

    def crowd(self):
        """Keeps more blocks alive than there are circular buffers."""
        dtype, axes = self.rng.choice(("float32", "float16", "int32")), self.some_axes()
        pointer, mask = self.define("source", dtype, axes, self.pointer("source", dtype, axes)), self.masking(axes)
        mask += ", other=1" if mask else ""
        names = [f"c{next(self.names)}" for _ in range(self.rng.randint(15, 19))]
        for shift, name in enumerate(names):
            self.emit(f"{name} = tl.load({pointer.name} + {shift}{mask})")
        self.define("data", dtype, axes, f"({' + '.join(names)}) * 2 - {' - '.join(self.shuffled(names))}")
