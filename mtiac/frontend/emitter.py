"""Makes the IR that the language asks for: operations on typed values, and structured control flow."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from mtiac.dialects import tt
from mtiac.ir import build
from mtiac.ir.definition import MIXED_GROUPS, InvalidError, Op, Trait, type_runs
from mtiac.ir.interrupts import checkpoint
from mtiac.ir.locations import set_name
from mtiac.ir.mlir import ir
from mtiac.ir.query import constant_of, is_a
from mtiac.ir.types import integer
from mtiac.ir.types import tensor as tensor_type
from mtiac.language.builder import require_operands
from mtiac.language.casts import constant
from mtiac.language.dtypes import dtype, int1, shaped
from mtiac.language.values import Number, tensor, tensors_in, with_tensors
from mtiac.target.errors import CompileError

T = TypeVar("T")

MAX_OPERATIONS = 200_000
_FLOAT_TYPES = {"fp16": ir.F16Type, "bf16": ir.BF16Type, "fp32": ir.F32Type, "fp64": ir.F64Type}


def ir_type(type_: dtype) -> ir.Type:
    if type_.is_block():
        return tensor_type(type_.shape, ir_type(type_.scalar))
    if type_.is_ptr():
        return tt.pointer(ir_type(type_.element_ty))
    if type_.name in _FLOAT_TYPES:
        return _FLOAT_TYPES[type_.name].get()
    if not type_.primitive_bitwidth:
        raise CompileError(f"there are no values of type {type_}")
    return integer(type_.primitive_bitwidth)


def _typed(handles: Sequence[ir.Value], types: Sequence[dtype]) -> tuple[tensor, ...]:
    return tuple(tensor(handle, type_) for handle, type_ in zip(handles, types, strict=True))


@contextmanager
def new_block(region: ir.Region, types: Sequence[dtype]) -> Iterator[tuple[tensor, ...]]:
    """Insert into a new block of the region, and give its arguments."""
    block = region.blocks.append(*map(ir_type, types))
    with ir.InsertionPoint(block):
        yield _typed(list(block.arguments), types)


def _handles(values: Any) -> list[ir.Value]:
    return [each.handle for each in tensors_in(tuple(values))]


def _create(name: str, operands: Any, results: Sequence[dtype] = (), regions: int = 0, **attributes: Any) -> ir.OpView:
    return build.create(name, _handles(operands), [ir_type(each) for each in results], regions, **attributes)


def _types_in(value: Any) -> list[dtype]:
    return [each.type for each in tensors_in(value)]


def _results(operation: ir.OpView, model: T) -> T:
    rebuilt: T = with_tensors(model, _typed(list(operation.results), _types_in(model)))
    return rebuilt


class Fork:
    """An `scf.if` in the making. Its result types are only known once both arms are built."""

    def __init__(self, condition: tensor) -> None:
        self._condition = condition
        self._draft = _create("scf.if", [condition], regions=2)
        self._blocks = [region.blocks.append() for region in self._draft.regions]
        self._yields: tuple[list[tensor], list[tensor]] = [], []
        self._results: list[tensor] = []

    def arm(self, index: int) -> Any:
        """A context in which to build the arm taken when the condition is true (0) or false (1)."""
        return ir.InsertionPoint(self._blocks[index])

    def result(self, type_: dtype, *values: tensor | Number) -> tensor:
        """The value that each arm gives, or makes from a number. It can be used after `close`."""
        for index, each in enumerate(values):
            with self.arm(index):
                self._yields[index].append(each if isinstance(each, tensor) else constant(each, type_))
        self._results.append(tensor(None, type_))
        return self._results[-1]

    def close(self) -> None:
        operation = _create("scf.if", [self._condition], _types_in(tuple(self._results)), 2)
        for index, block in enumerate(self._blocks):
            with self.arm(index):
                _create("scf.yield", self._yields[index])
            block.append_to(operation.regions[index])
        self._draft.erase()
        for result, handle in zip(self._results, operation.results, strict=True):
            result.handle = handle


def _too_long() -> CompileError:
    hint = "use `range` in place of `tl.static_range`"
    return CompileError(f"the kernel has more than {MAX_OPERATIONS} operations once unrolled", hint=hint)


class Emitter:
    """The part of the language's `Builder` that needs no knowledge of Python source."""

    def __init__(self, debug: bool) -> None:
        self.debug = debug
        self.has_fp8_arithmetic = False
        self.spent = 0
        self._combining = False
        self._named_at: dict[ir.Value, int] = {}  # how many calls deep

    def spend(self) -> None:
        """Count an operation, a call or an unrolled iteration against the limit."""
        checkpoint()
        self.spent += 1
        if self.spent > MAX_OPERATIONS:
            raise _too_long()

    def name(self, name: str, value: Any, depth: int) -> None:
        """Dumps call a value after the first variable that holds it, of the outermost function that has one."""
        for handle in _handles([value]):
            holder = handle if isinstance(handle.owner, ir.Block) else handle.owner.results[0]
            if depth < self._named_at.get(holder, depth + 1):
                self._named_at[holder] = depth
                set_name(handle, name)

    def unrolling(self, iterations: int) -> Iterator[None]:
        """Take one item before each iteration. It refuses early what would take long to reach the limit."""
        start = previous = self.spent
        cheapest = MAX_OPERATIONS
        for done in itertools.count(1):
            yield
            cheapest, previous = min(cheapest, self.spent - previous), self.spent
            # Later iterations may be cheaper still, hence the wait and the margin.
            has_waited = done >= 16 and self.spent - start > MAX_OPERATIONS // 20
            if has_waited and (cheapest + 1) * iterations > 2 * MAX_OPERATIONS:
                raise _too_long()

    def operation(
        self, name: str, operands: Sequence[tensor], results: Sequence[dtype], /, **attributes: Any
    ) -> tuple[tensor, ...]:
        self.spend()
        require_operands(name, operands)
        made = _create(name, operands, results, **attributes)
        if self._combining and is_a(made, Trait.LOADS, Trait.STORES, Trait.SIGNALS):
            raise CompileError(
                "a function that is applied to every lane cannot access memory or print, or meet other PEs"
            )
        return _typed(list(made.results), results)

    def elementwise(self, name: str, operands: Sequence[tensor]) -> tensor:
        known = sorted(each.OPERATION_NAME for each in Op.defined if issubclass(each, tt.Elementwise))
        if name not in known:
            raise CompileError(f"there is no elementwise operation {name!r}", hint=f"there are {', '.join(known)}")
        (result,) = self.operation(name, operands, [operands[0].type])
        try:
            result.handle.owner.validate()
        except InvalidError as error:
            raise CompileError(str(error)) from None
        return result

    def constant(self, number: Number, type_: dtype) -> tensor:
        return tensor(build.constant(number, ir_type(type_)), type_)

    def is_constant(self, x: tensor) -> bool:
        return constant_of(x.handle) is not None

    def compare(self, predicate: str, left: tensor, right: tensor) -> tensor:
        return tensor(build.compare(predicate, left.handle, right.handle), left.type.with_element_ty(int1))

    def on_fp8(self, result: tensor) -> tensor:
        self.has_fp8_arithmetic = True
        tt.ON_FP8.put(result.handle.owner, True)
        return result

    def combining(
        self,
        name: str,
        sources: Sequence[tensor],
        shape: Sequence[int],
        combine: Callable[..., Sequence[tensor]],
        **attributes: Any,
    ) -> tuple[tensor, ...]:
        scalars = [each.dtype for each in sources]
        if len(type_runs([ir_type(each) for each in scalars])) > MIXED_GROUPS:
            message = f"the tensors' types may change at most {MIXED_GROUPS - 1} times from one to the next"
            raise CompileError(message, hint="list tensors of the same type side by side")
        results = [shaped(each, shape) for each in scalars]
        kind = tt.Scan if name == tt.Scan.OPERATION_NAME else tt.Reduce
        operation = kind(sources=_handles(sources), outs=[ir_type(each) for each in results], **attributes)
        outer, self._combining = self._combining, True
        operation.combine_by(lambda *lanes: _handles(combine(*_typed(lanes, scalars * 2))))
        self._combining = outer
        return _typed(list(operation.results), results)

    def choose(self, condition: tensor, then: Callable[[], T], otherwise: Callable[[], T]) -> T:
        fork = Fork(condition)
        with fork.arm(0):
            first = then()
        with fork.arm(1):
            second = otherwise()
        if _types_in(first) != _types_in(second):
            raise CompileError(f"one alternative gives {first!r}, and the other {second!r}")
        pairs = zip(tensors_in(first), tensors_in(second), strict=True)
        chosen: T = with_tensors(first, [fork.result(a.type, a, b) for a, b in pairs])
        fork.close()
        return chosen

    def repeat_while(self, state: T, condition: Callable[[T], tensor], body: Callable[[T], T]) -> T:
        types = _types_in(state)
        loop = _create("scf.while", [state], types, 2)
        with new_block(loop.regions[0], types) as arguments:
            _create("scf.condition", [condition(with_tensors(state, arguments)), arguments])
        with new_block(loop.regions[1], types) as arguments:
            _create("scf.yield", [body(with_tensors(state, arguments))])
        return _results(loop, state)

    def repeat_for(self, bounds: Sequence[tensor], state: T, body: Callable[[tensor, T], T]) -> T:
        """`bounds` are the start, the end and a positive step."""
        types = _types_in(state)
        loop = _create("scf.for", [*bounds, state], types, 1)
        with new_block(loop.regions[0], [bounds[0].type, *types]) as (counter, *arguments):
            _create("scf.yield", [body(counter, with_tensors(state, arguments))])
        return _results(loop, state)
