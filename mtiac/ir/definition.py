"""Defines an operation by a class, from which come its constructor, accessors, verifier and reference page.

    class Copy(Command, name="copy"):
        out: Written                # operands and results, in order; `fields.py` has their roles
        source: Read
        sizes: Sequence[Integer]
        core: Core = Core.VECTOR    # anything else is an attribute, optional if it has a default

`Copy(out=a, source=b, sizes=[n])` builds one, and takes a result as its type. `op.source` reads a field, also in a
`case`, and `op.source = c` sets it. A class without a `name` is a family: its members inherit its fields and traits.
"""

import inspect
from collections.abc import Sequence
from dataclasses import MISSING, replace
from enum import Flag, auto
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

from mtiac.ir import build
from mtiac.ir.fields import AttributeField, Region, ValueField, field_of
from mtiac.ir.mlir import func, ir
from mtiac.ir.types import integer, types_of
from mtiac.target.errors import did_you_mean

# IRDL gives all the values of a list one type, so a mixed list is cut into up to this many, each with its size noted.
MIXED_GROUPS = 6
_OPERAND_SEGMENTS, _RESULT_SEGMENTS = "operandSegmentSizes", "resultSegmentSizes"


class Trait(Flag):
    """What an operation is and does, besides reading and writing the buffers that its operands' roles name."""

    PURE = auto()  # it has no effect, and may run anywhere
    ELEMENTWISE = auto()  # each lane of its result depends on that lane of the operands alone
    TERMINATOR = auto()
    ALLOCATES = auto()  # its result is a buffer of its own
    READ_ONLY = auto()  # MLIR may drop it or merge it with its like, unless it is pinned
    LOADS = auto()  # from global memory
    STORES = auto()  # to global memory
    SIGNALS = auto()  # in some other way it shows outside the PE


class InvalidError(Exception):
    """Raised by a verifier. The message follows the operation's name."""

    def __init__(self, op: ir.OpView, message: str) -> None:
        self.location = op.location
        super().__init__(f"'{op.operation.name}' {message}")


if TYPE_CHECKING:

    class _OpView:
        """The bindings have no stubs. Without this, mypy would take any misspelt field for theirs."""

        attributes: Any
        block: Any
        location: Any
        operands: Any
        operation: Any
        regions: Any
        result: Any
        results: Any

        def erase(self) -> None: ...
        def is_before_in_block(self, other: Any) -> bool: ...
        def move_after(self, other: Any) -> None: ...
        def move_before(self, other: Any) -> None: ...
else:
    _OpView = ir.OpView


@dataclass_transform(kw_only_default=True, eq_default=False)
class Op(_OpView):
    OPERATION_NAME: ClassVar[str]
    dialect: ClassVar[Any]
    defined: ClassVar[list[type["Op"]]] = []
    traits: ClassVar[Trait] = Trait(0)
    fields: ClassVar[dict[str, ValueField | AttributeField]] = {}
    operand_fields: ClassVar[list[ValueField]]
    result_fields: ClassVar[list[ValueField]]
    attribute_fields: ClassVar[dict[str, AttributeField]]
    region_names: ClassVar[list[str]] = []

    def __init_subclass__(cls, name: str = "", traits: Trait = traits, dialect: type | None = None) -> None:
        cls.dialect, cls.traits = dialect or cls.dialect, cls.traits | traits
        cls.region_names = cls.region_names + [key for key, each in vars(cls).items() if isinstance(each, Region)]
        own = inspect.get_annotations(cls)
        # A field that is declared again takes its new place.
        cls.fields = {key: each for key, each in cls.fields.items() if key not in own}
        cls.fields |= {key: field_of(key, each, vars(cls).get(key, MISSING)) for key, each in own.items()}
        values = [each for each in cls.fields.values() if isinstance(each, ValueField)]
        cls.operand_fields = _placed([each for each in values if not each.role.is_result])
        cls.result_fields = _placed([each for each in values if each.role.is_result])
        cls.attribute_fields = {key: each for key, each in cls.fields.items() if isinstance(each, AttributeField)}
        described: list[ValueField | AttributeField] = [*cls.operand_fields, *cls.result_fields]
        for field in (*described, *cls.attribute_fields.values()):
            setattr(cls, field.name, field)
        if name:
            cls.OPERATION_NAME = f"{cls.dialect.name}.{name}"
            Op.defined.append(cls)

    def __init__(self, **given: Any) -> None:
        """An operand may also be a number, which becomes an i64, or anything that has a `value`."""
        if unknown := given.keys() - self.fields.keys():
            raise TypeError(f"{self.OPERATION_NAME} has no field {', '.join(unknown)}")
        operands = [_value(each) for each in _flattened(self.operand_fields, given)]
        results, attributes = _flattened(self.result_fields, given), {}
        for name, field in self.attribute_fields.items():
            if field.default is MISSING or given.get(name, field.default) != field.default:
                attributes[name] = field.stored(given[name])
        if _is_mixed(self.operand_fields):
            attributes[_OPERAND_SEGMENTS] = _segments(types_of(operands))
        if _is_mixed(self.result_fields):
            attributes[_RESULT_SEGMENTS] = _segments(results)
        made = ir.Operation.create(self.OPERATION_NAME, results, operands, attributes, regions=len(self.region_names))
        ir.OpView.__init__(self, made)

    def like(self, **changed: Any) -> Self:
        """A new operation with the same fields, but for these. Its regions are empty."""
        kept = {name: getattr(self, name) for name in self.fields if name not in changed}
        for field in self.result_fields:
            if field.name in kept:
                kept[field.name] = types_of(kept[field.name]) if field.is_list else kept[field.name].type
        return type(self)(**kept, **changed)

    @property
    def written(self) -> ir.Value | None:
        """The buffer or view that it writes."""
        return next((field.__get__(self) for field in self.operand_fields if field.role.is_written), None)

    @property
    def read(self) -> list[ir.Value]:
        """The buffers and views that it reads."""
        found = [field.__get__(self) for field in self.operand_fields if field.role.is_read]
        return [each for each in found if isinstance(each.type, ir.MemRefType)]

    @property
    def is_pinned(self) -> bool:
        """Whether it must happen even if nothing uses its result: it is volatile, or other PEs take part in it."""
        return False

    def expand(self) -> ir.Value | None:
        """Builds an elementwise operation's result for one lane from upstream's operations, if the cores can."""
        return None

    def check(self) -> None:
        """Calls `require` for what the fields do not say. They have been verified."""

    def require(self, holds: bool, message: str) -> None:
        if not holds:
            raise InvalidError(self, message)

    def require_types(self, *expected: ir.Type) -> None:
        """Of the operands, then of the results."""
        found = types_of([*self.operands, *self.results])
        if found != list(expected):
            raise InvalidError(self, f"needs types {', '.join(map(str, expected))}, not {', '.join(map(str, found))}")

    def require_axis(self, axis: int, rank: int) -> None:
        self.require(0 <= axis < rank, f"needs an axis below {rank}")

    def validate(self) -> None:
        self.require(_is_in_function(self), "must be inside a function")
        self._check_values(self.operand_fields, len(self.operands), "operands")
        self._check_values(self.result_fields, len(self.results), "results")
        self._check_attributes()
        blocks = [len(each.blocks) for each in self.regions]
        self.require(blocks == [1] * len(self.region_names), f"needs {len(self.region_names)} regions of one block")
        self.check()

    def verify_invariants(self) -> bool:
        """MLIR calls this, before its own checks."""
        try:
            self.validate()
        except InvalidError as error:
            error.location.emit_error(str(error))
            return False
        return True

    def _check_values(self, fields: list[ValueField], count: int, kind: str) -> None:
        lists = sum(each.is_list for each in fields)
        spare = count - (len(fields) - lists)
        listed = ", ".join(each.name + "..." * each.is_list for each in fields)
        fits = spare >= 0 and spare % lists == 0 if lists else spare == 0
        self.require(fits, f"needs the {kind} ({listed}){', in lists of one length' * (lists > 1)}, and has {count}")
        for field in fields:
            for each in field.__get__(self) if field.is_list else [field.__get__(self)]:
                self.require(field.role.admits(each.type), f"needs `{field.name}` to be {field.role.what}")

    def _check_attributes(self) -> None:
        segments = (_OPERAND_SEGMENTS, _RESULT_SEGMENTS) if _is_mixed(self.operand_fields) else ()
        for name in self.attributes:
            if name not in self.attribute_fields and name not in segments:
                known = ", ".join(f"`{each}`" for each in self.attribute_fields) or "none"
                advice = did_you_mean(name, self.attribute_fields, "`") or f"it may have {known}"
                raise InvalidError(self, f"has no attribute `{name}`; {advice}")
        for name, field in self.attribute_fields.items():
            stored = self.attributes.get(name)
            fits = field.default is not MISSING if stored is None else field.admits(stored)
            if not fits:
                advice = did_you_mean(str(stored).strip('"'), map(str, field.choices or ()))
                raise InvalidError(self, f"needs `{name}` to be {field.what}" + f"; {advice}" * bool(advice))


def _is_in_function(op: ir.OpView) -> bool:
    while op.parent is not None and not isinstance(op, func.FuncOp):
        op = op.parent.opview
    return isinstance(op, func.FuncOp)


def _is_mixed(fields: list[ValueField]) -> bool:
    return bool(fields) and fields[0].role.is_mixed


def _placed(fields: list[ValueField]) -> list[ValueField]:
    singles, lists = [each for each in fields if not each.is_list], [each for each in fields if each.is_list]
    return [
        *(replace(each, start=position) for position, each in enumerate(singles)),
        *(replace(each, start=len(singles), share=(number, len(lists))) for number, each in enumerate(lists)),
    ]


def _flattened(fields: list[ValueField], given: dict[str, Any]) -> list[Any]:
    return [each for field in fields for each in (given[field.name] if field.is_list else [given[field.name]])]


def _value(given: Any) -> ir.Value:
    if isinstance(given, ir.Value):
        return given
    return build.constant(given, integer(64)) if isinstance(given, int) else given.value


def type_runs(types: Sequence[ir.Type]) -> list[int]:
    """The lengths of the runs of one type."""
    return [len(list(run)) for _, run in groupby(types)]


def _segments(types: Sequence[ir.Type]) -> ir.Attribute:
    sizes = type_runs(types)
    return ir.DenseI32ArrayAttr.get(sizes + [0] * (MIXED_GROUPS - len(sizes)))
