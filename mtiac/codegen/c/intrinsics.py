"""Defines, in LLVM IR, the functions that `mtia.h` declares for what C cannot say.

Their names end with the C types that they work on, as in `__mtia_load_f32x16`. The first parameter of each is the
address of the value that is loaded, stored or computed.
"""

import re
from typing import NamedTuple

_TYPE = r"(bool|[iuf]\d+)(?:x(\d+))?"
_DECLARATION = re.compile(
    rf"^declare [^@\n]*@(__mtia_(load|store|gather|scatter|saturate)(?:_{_TYPE})?_{_TYPE})\(.*$", re.MULTILINE
)
_FLOATS = {"f16": "half", "f32": "float", "f64": "double"}


class _Type(NamedTuple):
    element: str
    lanes: str | None

    def of(self, element: str) -> str:
        """The LLVM type with as many lanes of `element`."""
        return f"<{self.lanes} x {element}>" if self.lanes else element

    @property
    def llvm(self) -> str:
        return self.of(_FLOATS.get(self.element, f"i{self.element[1:]}"))

    @property
    def bytes(self) -> int:
        return int(self.element[1:]) // 8


def with_intrinsics(text: str) -> str:
    """The module `text`, with definitions in place of the declarations. One that makes no sense stays undefined."""
    return _DECLARATION.sub(_definition, text)


def _definition(declaration: re.Match[str]) -> str:
    name, function = declaration[1], declaration[2]
    source, type_ = _Type(declaration[3] or "", declaration[4]), _Type(declaration[5], declaration[6])
    if type_.element in ("bool", "u128"):
        return declaration[0]
    if function != "saturate":
        parameters, body = _access(function, type_)
    elif source.element in _FLOATS and type_.element not in _FLOATS and source.lanes == type_.lanes:
        parameters, body = _saturate(source, type_)
    else:
        return declaration[0]
    return "\n  ".join([f"define void @{name}(ptr %data, {parameters}) alwaysinline {{", *body, "ret void"]) + "\n}"


def _saturate(source: _Type, result: _Type) -> tuple[str, list[str]]:
    sign = "s" if result.element.startswith("i") else "u"
    return "ptr %source", [
        f"%float = load {source.llvm}, ptr %source",
        f"%integer = call {result.llvm} @llvm.fpto{sign}i.sat({source.llvm} %float)",
        f"store {result.llvm} %integer, ptr %data",
    ]


def _access(function: str, type_: _Type) -> tuple[str, list[str]]:
    def access(name: str, place: str) -> list[str]:
        operands = f"{place}, {type_.of('i1')} %mask, i32 %count"
        if function in ("store", "scatter"):
            return [f"call void @llvm.{name}({type_.llvm} %value, {operands})"]
        # Frozen, because clang packs masks into integers, where one poisoned lane would poison them all.
        return [
            f"%{name} = call {type_.llvm} @llvm.{name}({operands})",
            f"%{name}.frozen = freeze {type_.llvm} %{name}",
            f"store {type_.llvm} %{name}.frozen, ptr %data",
        ]

    start = [
        f"%value = load {type_.llvm}, ptr %data",
        f"%flags = load {type_.of('i8')}, ptr %lanes",
        f"%mask = icmp ne {type_.of('i8')} %flags, zeroinitializer",
    ]
    if function in ("gather", "scatter"):
        return "ptr %lanes, i32 %count, ptr %where", [
            *start,
            f"%addresses = load {type_.of('i64')}, ptr %where",
            f"%pointers = inttoptr {type_.of('i64')} %addresses to {type_.of('ptr')}",
            *access(f"vp.{function}", f"{type_.of('ptr')} align {type_.bytes} %pointers"),
        ]
    return "ptr %lanes, i32 %count, i64 %address, i64 %stride", [
        *start,
        "%pointer = inttoptr i64 %address to ptr",
        f"%dense = icmp eq i64 %stride, {type_.bytes}",
        "br i1 %dense, label %contiguous, label %strided",
        "contiguous:",
        *access(f"vp.{function}", f"ptr align {type_.bytes} %pointer"),
        "ret void",
        "strided:",
        *access(f"experimental.vp.strided.{function}", f"ptr align {type_.bytes} %pointer, i64 %stride"),
    ]
