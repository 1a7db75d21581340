"""The parts of the language that a kernel draws from only if its seed says so. Each has a statement of its name."""

import math

from . import library
from .quantised import Quantised
from .tensors import FLOATS, FP8, bits

FAMILIES = ("fp8", "block_pointers", "descriptors", "other_atomics", "libdevice", "hints_and_slices", "meetings")
TILES = ((1, 2), (2, 1), (2, 2), (2, 2), (1, 3), (3, 2))
DIRECTIONS = ("down", "right")


class Families(Quantised):
    """Its variables have three more roles: `fp8` values, `block` pointers, and `window` for descriptors."""

    def __init__(self, rng, rank, oddness, families):
        super().__init__(rng, rank, oddness)
        self.weight = {each: each in families for each in FAMILIES}
        self.factors += FP8 * 2 if "fp8" in families else ()
        # PEs that meet run one program each.
        self.pes = rng.choice(TILES) if "meetings" in families else None
        self.grid = (math.prod(self.pes),) if self.pes else self.grid

    # Where they join the rest

    def statement(self):
        options = [(0.15 * (self.weight[each] and self.depth < 2), getattr(self, each)) for each in FAMILIES]
        self.one_of((1, super().statement), *options)

    def scalar(self):
        if self.pes and self.chance(0.15):
            return f"tl.mtia.{self.rng.choice(('get_pe_id', 'get_pe_id', 'get_pe_grid_size'))}({self.rng.randrange(2)})"
        return super().scalar()

    def data(self, dtype, axes, depth=2):
        if dtype in FP8:
            return self.narrow(dtype, axes, depth)
        usual, weight, below = super().data, self.weight, max(depth - 1, 0)
        return self.one_of(
            (10, lambda: usual(dtype, axes, depth)),
            (
                weight["fp8"] * (dtype in FLOATS) * 2,
                lambda: f"{self.data(self.some_fp8(), axes, below)}.to(tl.{dtype})",
            ),
            (weight["libdevice"] * bool(depth) * 3, lambda: self.library_call(dtype, axes, below)),
            (weight["hints_and_slices"] * bool(depth and axes) * 3, lambda: self.sliced(dtype, axes, below)),
            (weight["block_pointers"] * self.fits("block", dtype, axes), lambda: self.read("block", dtype, axes)),
            (weight["descriptors"] * self.fits("window", dtype, axes), lambda: self.read("window", dtype, axes)),
        )

    def fresh(self, role, dtype, axes):
        if role in ("block", "window"):
            return self.strided(role, dtype, axes, "target")
        return super().fresh("data" if role == "fp8" else role, dtype, axes)

    def assign(self, variable=None):
        variable = variable or self.some_variable()
        name, role, dtype, axes = variable.name, variable.role, variable.dtype, variable.axes
        if role == "block" and self.chance(0.85):
            steps = [self.rng.choice((0, 0, size, size, -size, 1, self.scalar())) for size in self.shape(axes)]
            self.emit(f"{name} = tl.advance({name}, [{', '.join(map(str, steps))}])")
        elif role in ("block", "window", "fp8"):
            self.emit(f"{name} = {self.fresh(role, dtype, axes)}")
        else:
            super().assign(variable)

    def carry(self, variable, use):
        """Uses and changes a variable in a loop or a branch, or in neither."""

        def step():
            use()
            self.assign(variable)

        nests = (self.for_loop, self.while_loop, self.branch) if not self.depth and self.chance(0.7) else ()
        self.rng.choice(nests)([step]) if nests else step()
        use()

    def observed(self, dtype, axes, text):
        self.observe(self.define("fp8" if dtype in FP8 else "data", dtype, axes, self.whole(text, axes)))

    # FP8

    def some_fp8(self):
        return self.rng.choice(FP8)

    def narrow(self, dtype, axes, depth):
        def x():
            return self.narrow(dtype, axes, depth - 1)

        return self.one_of(
            (3, lambda: self.variable("fp8", axes, dtype) or self.load(dtype, axes)),
            (3, lambda: f"{self.data(self.rng.choice(FLOATS), axes, depth)}.to(tl.{dtype})"),
            (bool(depth), lambda: f"tl.abs({x()})"),
            (bool(depth), lambda: f"tl.where({self.condition(axes, 1)}, {x()}, {x()})"),
            (bool(depth and axes), lambda: self.rearrangement(dtype, axes, depth - 1)),
        )

    def fp8(self):
        dtype, axes = self.some_fp8(), self.some_axes()
        variable = self.define("fp8", dtype, axes, self.block(dtype, axes, self.rng.randrange(3)))
        self.one_of(
            (2, lambda: self.observed("float32", axes, f"{variable.name}.to(tl.{self.rng.choice(FLOATS)}) * 2.0")),
            (1, lambda: self.carry(variable, lambda: self.observe(variable))),
            (1, lambda: self.store(dtype)),
            (not self.depth, self.product_loop),
        )
        self.observe(variable)

    # Block pointers and descriptors

    def fits(self, role, dtype, axes):
        return bool(axes) and dtype != "int1" and (role == "block" or self.sizes[axes[-1]] * bits(dtype) >= 128)

    def origin(self, size):
        usual = (0, 0, size, -1, self.rng.randint(-size, size), f"tl.program_id(0) * {size}", self.scalar())
        return f"({self.rng.choice(usual)})"

    def strided(self, role, dtype, axes, base_role, one_row=False):
        rng, shape, base = self.rng, self.shape(axes), self.base(base_role, dtype)
        extents = [rng.choice((size, 2 * size, rng.randint(1, size), rng.randint(size, 3 * size))) for size in shape]
        strides, pitch = [0] * len(axes), 1 if role == "window" or self.chance(0.8) else rng.choice((2, -1))
        for axis in reversed(range(len(axes))) if role == "window" or self.chance(0.7) else range(len(axes)):
            strides[axis], pitch = pitch, -(-abs(pitch) * extents[axis] // 16) * 16
        sizes, origins = [self.number(each) for each in extents], [self.origin(size) for size in shape]
        if role == "block" and self.chance(0.2):  # the same elements, about 2**31 rows into a larger array
            far = 2**31 - rng.randint(1, 2 * shape[0])
            base += f" + {self.argument(-far * strides[0])}"
            sizes[0], origins[0] = self.argument(far + extents[0]), self.argument(far)
        steps = [each if each == 1 else self.number(each) for each in strides]
        common = f"{base}, [{', '.join(sizes)}], [{', '.join(map(str, steps))}]"
        if role == "block":
            return f"tl.make_block_ptr({common}, [{', '.join(origins)}], {shape}, {tuple(range(len(axes)))})"
        return f"tl.make_tensor_descriptor({common}, {(1, shape[1]) if one_row else shape}{self.padding(dtype)})"

    def padding(self, dtype):
        return ", padding_option='nan'" if dtype in FLOATS + FP8 and self.chance(0.3) else ""

    def checked(self, axes):
        return f"boundary_check={tuple(axis for axis in range(len(axes)) if self.chance(0.85))}"

    def origins(self, axes):
        return f"[{', '.join(self.origin(size) for size in self.shape(axes))}]"

    def read(self, role, dtype, axes, name=None):
        name = name or self.strided(role, dtype, axes, "source")
        if role == "block":
            return f"tl.load({name}, {self.checked(axes)}{self.padding(dtype)})"
        return f"{name}.load({self.origins(axes)})"

    def walk(self, role):
        dtype, axes = self.rng.choice(self.dtypes + list(FP8) * self.weight["fp8"]), self.some_axes() or (0,)
        if not self.fits(role, dtype, axes):
            dtype, axes = "float64", (max(range(3), key=self.sizes.__getitem__),)
            role = role if self.fits(role, dtype, axes) else "block"
        variable = self.define(role, dtype, axes, self.fresh(role, dtype, axes))

        def write():
            value, name = self.block(dtype, axes, self.rng.randrange(2)), variable.name
            if role == "block":
                self.emit(f"tl.store({name}, {value}, {self.checked(axes)})")
                return
            atomics = ("add",) if dtype in FLOATS else ("add", "min", "max", "and", "or", "xor")
            is_atomic = (dtype in FLOATS or bits(dtype) >= 32) and self.chance(0.4)
            method = f"atomic_{self.rng.choice(atomics)}" if is_atomic else "store"
            self.emit(f"{name}.{method}({self.origins(axes)}, {value})")

        def read():
            self.observed(dtype, axes, self.read(role, dtype, axes, variable.name))

        self.carry(variable, lambda: self.rng.choice((read, read, write))())

    def block_pointers(self):
        self.walk("block")

    def descriptors(self):
        dtype, axes = self.rng.choice(self.dtypes), self.shuffled(range(3))[:2]
        if self.chance(0.7) or not (self.fits("window", dtype, axes) and self.is_small(axes)):
            self.walk("window")
            return
        rows = self.whole(f"{self.index(axes[:1], 1)}.to(tl.int32)", axes[:1])
        by_row, column = self.strided("window", dtype, axes, "target", one_row=True), self.origin(self.sizes[axes[1]])
        if self.chance(0.5):
            self.observed(dtype, axes, f"{by_row}.gather({rows}, {column})")
        else:
            self.emit(f"{by_row}.scatter({self.block(dtype, axes, 0)}, {rows}, {column})")

    # Atomics

    def other_atomics(self):
        rng, axes = self.rng, self.some_axes(most=2)
        use = rng.choice(("add", "min", "max", "xchg", "cas", "cas", "load", "store"))
        halves = {"add": FLOATS[:2], "cas": ("int16",), "load": ("int8", "float16"), "store": ("int8", "float16")}
        dtype = rng.choice((*halves.get(use, ()) * 2, "uint64", *(("int32",) if use == "cas" else FLOATS[2:])))
        shared = use in ("add", "min", "max") and self.chance(0.4)
        pointer = self.whole(f"{self.array(dtype, 'small', private=not shared)} + {self.offset(axes)}", axes)
        operands = [pointer, *(self.block(dtype, axes, 0) for _ in range({"load": 0, "cas": 2}.get(use, 1)))]
        orders = {"load": ("acquire",), "store": ("release",)}.get(use, ("acquire", "release", "acq_rel"))
        mask = "" if use in ("cas", "load") else self.masking(axes)
        text = f"tl.atomic_{use}({', '.join(operands)}{mask}, sem={rng.choice((*orders, 'relaxed'))!r})"
        self.emit(text) if use == "store" else self.observed(dtype, axes, text)

    # libdevice

    def library_call(self, dtype, axes, depth):
        on_floats = dtype in FLOATS or self.chance(0.3)
        name, (arity, _) = self.rng.choice(list((library.ON_FLOATS if on_floats else library.ON_INTEGERS).items()))
        own = dtype if dtype in ("float64", "int64") and (dtype in FLOATS) == on_floats else None
        own = own or ("float32" if on_floats else "int32")
        operands = [self.data(own, axes, depth) for _ in range(arity)]
        if name in library.TABLED and own == "float32" and self.chance(0.3):
            operands.append(f"unit={self.rng.choice(('se', 'se', 'vector'))!r}")
        return f"libdevice.{name}({', '.join(operands)}).to(tl.{dtype})"

    def libdevice(self):
        dtype, axes = self.rng.choice(self.dtypes), self.some_axes()
        self.observed(dtype, axes, self.library_call(dtype, axes, self.rng.randrange(2)))

    # The MTIA extensions

    def sliced(self, dtype, axes, depth):
        if self.chance(0.3):
            return f"tl.copy({self.block(dtype, axes, depth)})"
        shape, axis = self.shape(axes), self.rng.randrange(len(axes))
        start = self.rng.choice((self.number(self.rng.randint(0, shape[axis])), f"{self.scalar()} & {shape[axis] - 1}"))
        both = f"tl.cat({self.block(dtype, axes, depth)}, {self.block(dtype, axes, 0)}, dim={axis})"
        starts = [start if each == axis else "0" for each in range(len(axes))]
        return f"tl.extract_slice({both}, [{', '.join(starts)}], {shape})"

    def hints_and_slices(self):
        dtype, axes = self.rng.choice(self.dtypes), self.some_axes() or (0,)
        with self.nested(f"with tl.mtia.on_core({self.rng.choice((0, 0, 1))}):"):
            self.statement()
            inside = self.define("data", dtype, axes, self.sliced(dtype, axes, self.rng.randrange(2)))
        self.scope.append(inside)
        self.observe(inside)

    def meetings(self):
        def meet():
            axis, axes = self.rng.randrange(2), self.some_axes(most=2)
            dtype = self.rng.choice([each for each in self.dtypes if bits(each) <= 32] or ["float32"])
            kind = self.rng.choice((self.summed, self.summed, self.broadcast, self.broadcast, self.handed_on))
            kind(dtype, axes, axis)

        self.for_loop([meet]) if not self.depth and self.chance(0.3) else meet()

    def summed(self, dtype, axes, axis):
        value, direction = self.block(dtype, axes, self.rng.randrange(2)), f"direction={DIRECTIONS[axis]!r}"
        if self.chance(0.6):
            self.observed(dtype, axes, f"tl.mtia.re_reduce({value}, {direction}).to(tl.{dtype})")
        else:
            self.emit(f"tl.store({self.pointer('target', dtype, axes)}, {value}{self.masking(axes)}, {direction})")

    def dense(self, axes):
        shape = self.shape(axes)
        return "".join(f" + {self.lane(x, axes)} * {math.prod(shape[at + 1 :])}" for at, x in enumerate(axes))

    def broadcast(self, dtype, axes, axis):
        line = f"tl.mtia.get_pe_id({1 - axis}) * {self.number(self.rng.choice((0, 1, 64)))}"
        operands = self.whole(f"{self.array(dtype)} + {line}{self.dense(axes)}", axes)
        if masked := axes and self.chance(0.5):
            ragged = self.rng.choice(axes)
            operands += f", {self.lane(ragged, axes)} < {self.number(self.rng.randint(0, self.sizes[ragged]))}"
        other, direction = f", {self.constant(dtype)}" if masked else "", f"direction={DIRECTIONS[axis]!r}"
        load = f"tl.load({operands}{other}, {direction})"
        if self.chance(0.6):
            self.observed(dtype, axes, load)
            return
        with self.nested(f"if {self.decision()}:"):
            self.observed(dtype, axes, load)
        with self.nested("else:"):
            self.emit(f"tl.consume({operands}, {direction})")

    def handed_on(self, dtype, axes, axis):
        """Each program stores a block, and after the barrier loads that of a lower one."""
        board, size = self.array(dtype, posted=True), math.prod(self.shape(axes))
        mine, lower = (
            self.whole(f"{board} + tl.program_id(0){share} * {size}{self.dense(axes)}", axes)
            for share in ("", f" // {axis + 2}")
        )
        self.emit(f"tl.store({mine}, {self.block(dtype, axes, 0)})")
        self.emit("tl.pe_runtime_barrier()")
        self.observed(dtype, axes, f"tl.load({lower})")
