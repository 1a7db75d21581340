"""The comment in a C file that says how to launch it: the ELF's metadata, as TOML."""

import json
import re
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

from mtiac.target.assumptions import without_vector_length
from mtiac.target.errors import CompileError, SourcePosition, did_you_mean
from mtiac.target.files import parse_toml
from mtiac.target.machine import COMPILER_KEYS, Machine
from mtiac.target.metadata import LEAST, STACK_ALIGNMENT, Metadata, Parameter
from mtiac.target.registers import SCALAR_CORE, VECTOR_CORE

FORMAT = 1
OPENING = "/* mtiac"

_COMMENT = re.compile(rf"^{re.escape(OPENING)}[ \t]*\n(.*?)\*/", re.MULTILINE | re.DOTALL)
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_KINDS = {int: "a whole number", bool: "true or false", str: "a string"}
_LEAST = LEAST | {"stack_bytes": 1}
# The cores have no arithmetic on BF16 and FP8, so C sees their bits.
_C_TYPES = {
    **{f"{sign}{bits}": f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)},
    **{"i1": "bool", "u1": "bool", "fp16": "f16", "fp32": "f32", "fp64": "f64", "bf16": "u16"},
    **dict.fromkeys(("fp8e4b15", "fp8e4nv", "fp8e4b8", "fp8e5", "fp8e5b16"), "u8"),
}

Path = tuple[str | int, ...]  # the keys and indices that lead to a value


def c_type(parameter: Parameter) -> str:
    if not parameter.type.startswith("*"):
        return _C_TYPES[parameter.type]
    element = _C_TYPES.get(parameter.type[1:].removeprefix("k"), "void")
    return f"{'' if parameter.written else 'const '}{element} *"


def write_manifest(metadata: Metadata) -> str:
    lines = [OPENING, f"format = {FORMAT}"]
    for name, value in _given(without_vector_length(metadata)).items():
        if isinstance(value, tuple):
            lines += [f"{name} = [", *(f"  {_toml(each)}," for each in value), "]"]
        else:
            lines.append(f"{name} = {_toml(value)}")
    return "\n".join([*lines, "*/"])


def _given(record: Any) -> dict[str, Any]:
    """The fields that a reader would not assume."""
    required = ("written",) if isinstance(record, Parameter) and record.type.startswith("*") else ()
    values = {field.name: (getattr(record, field.name), field.default) for field in fields(record)}
    return {name: value for name, (value, default) in values.items() if value != default or name in required}


def _toml(value: Any) -> str:
    if is_dataclass(value):
        return f"{{ {', '.join(f'{name} = {_toml(each)}' for name, each in _given(value).items())} }}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    # A slash beside a star would open or close a comment.
    return re.sub(r"(?<=\*)/|/(?=\*)|\x7f", lambda odd: f"\\u{ord(odd[0]):04x}", json.dumps(value, ensure_ascii=False))


class Manifest:
    """Reads and checks the comment. Mistakes are errors that point into it."""

    def __init__(self, file: str, source: str, machine: Machine) -> None:
        if not (comment := _COMMENT.search(source)):
            hint = f"it starts with the line `{OPENING}` and ends with `*/`; `mtiac compile --emit c` writes an example"
            raise CompileError("no comment says how to launch this kernel", [SourcePosition(file, 1)], hint)
        self._file, self._lines = file, comment[1].splitlines()
        self._opening = source.count("\n", 0, comment.start()) + 1
        data = parse_toml(comment[1], file, self._opening)
        if (version := data.pop("format", None)) is None:
            raise self._error((), f"`format = {FORMAT}` is missing")
        if version != FORMAT:
            raise self._error(("format",), f"this mtiac reads format {FORMAT}, not {version!r}; upgrade mtiac")
        self.metadata: Metadata = self._read(Metadata, data, ())
        self._check_assumptions()
        self._check_parameters(data["parameters"])
        self._check_memory(machine)

    def holds(self, line: int) -> bool:
        return self._opening <= line <= self._opening + len(self._lines) + 1

    def position(self, *path: str | int) -> SourcePosition:
        """Where the value at `path` is, or else the nearest thing around it."""
        text, at = "\n".join(self._lines), None
        # Strings and comments are blanked, so that nothing in them is taken for a key or a bracket.
        text = re.sub(r'"(?:\\.|[^"\\\n])*"|\'[^\'\n]*\'|#.*', lambda found: " " * len(found[0]), text)
        for step in path:
            pattern = r"\{|\[\[" if isinstance(step, int) else rf"\b{re.escape(step)}\b"
            start = 0 if at is None else max(at - 2, 0) if isinstance(step, int) else at
            found = list(re.compile(pattern).finditer(text, start))[step if isinstance(step, int) else 0 :]
            if not found:
                break
            at = found[0].start()
        if at is None:
            return SourcePosition(self._file, self._opening)
        return SourcePosition(self._file, self._opening + 1 + text.count("\n", 0, at), at - text.rfind("\n", 0, at))

    def _error(self, path: Path, message: str, hint: str = "") -> CompileError:
        return CompileError(message, [self.position(*path)], hint)

    def _read(self, type_: Any, value: Any, path: Path) -> Any:
        """`value` as a `type_`, which is one of the metadata's records or the type of a field."""
        name = next((step for step in reversed(path) if isinstance(step, str)), "")
        if is_dataclass(type_):
            if not isinstance(value, dict):
                raise self._error(path[:-1], f"each of `{name}` must be a table, as in {{ key = value }}")
            return self._read_record(type_, value, path)
        if get_origin(type_) is tuple:
            if not isinstance(value, list):
                raise self._error(path, f"`{name}` must be a list")
            return tuple(self._read(get_args(type_)[0], each, (*path, index)) for index, each in enumerate(value))
        kind = (get_args(type_) or [type_])[0]  # an optional value that is given is not None
        if type(value) is not kind:
            raise self._error(path, f"`{name}` must be {_KINDS[kind]}, not {value!r}")
        if kind is int and not (least := _LEAST.get(name, 0)) <= value < 2**64:
            raise self._error(path, f"`{name}` must be at least {least}, and fit in 64 bits")
        return value

    def _read_record(self, record: Any, table: dict[str, Any], path: Path) -> Any:
        types = get_type_hints(record)
        for key in table:
            if key not in types:
                hint = did_you_mean(key, types, "`") or f"the keys here are {', '.join(types)}"
                raise self._error((*path, key), f"there is no key `{key}`", hint)
        for field in fields(record):
            if field.default is MISSING and field.name not in table:
                raise self._error(path, f"`{field.name}` is missing")
        return record(**{key: self._read(types[key], value, (*path, key)) for key, value in table.items()})

    def _check_assumptions(self) -> None:
        for index, each in enumerate(self.metadata.machine):
            if each.key not in COMPILER_KEYS:
                hint = did_you_mean(each.key, COMPILER_KEYS, "`") or f"the keys are {', '.join(COMPILER_KEYS)}"
                raise self._error(("machine", index), f"code cannot assume `{each.key}`", hint)

    def _check_parameters(self, tables: list[dict[str, Any]]) -> None:
        for index, parameter in enumerate(self.metadata.parameters):
            path = ("parameters", index)
            self._check_type(parameter.type, (*path, "type"))
            if parameter.name in [each.name for each in self.metadata.parameters[:index]]:
                raise self._error((*path, "name"), f"two parameters are called `{parameter.name}`")
            if parameter.type.startswith("*") and "written" not in tables[index]:
                hint = "add `written = true` if the kernel may store through it, and else `written = false`"
                raise self._error(path, f"`{parameter.name}` does not say whether it is written", hint)
        for index, message in enumerate(self.metadata.messages):
            for each in message.types:
                self._check_type(each, ("messages", index, "types"))

    def _check_type(self, type_: str, path: Path) -> None:
        if re.sub(r"^(\*k?)+", "", type_) not in _C_TYPES:
            hint = f"the types are {', '.join(_C_TYPES)}, and pointers such as *fp32"
            raise self._error(path, f"there is no type `{type_}`", hint)

    def _check_memory(self, machine: Machine) -> None:
        entries, used = self.metadata.entries, self.metadata.local_bytes
        if used > machine.local.bytes:
            raise self._error(("local_bytes",), f"a PE has only {machine.local.bytes} bytes of local memory")
        if sorted(each.core for each in entries) not in ([SCALAR_CORE], [VECTOR_CORE], [SCALAR_CORE, VECTOR_CORE]):
            cores = f"core {SCALAR_CORE} (scalar), core {VECTOR_CORE} (vector)"
            raise self._error(("entries",), f"there must be one entry for {cores} or each of the two")
        for index, entry in enumerate(entries):
            path, top = ("entries", index), entry.stack_offset + entry.stack_bytes
            if not _IDENTIFIER.fullmatch(entry.symbol):
                raise self._error((*path, "symbol"), f"`{entry.symbol}` cannot be the name of a C function")
            if top > used:
                raise self._error(path, f"this stack ends at byte {top}, and `local_bytes` is {used}")
            if top % STACK_ALIGNMENT:
                raise self._error(path, f"a stack must end at a multiple of {STACK_ALIGNMENT}, not at byte {top}")
            for other in entries[:index]:
                if entry.stack_offset < other.stack_offset + other.stack_bytes and other.stack_offset < top:
                    raise self._error(path, "the two stacks overlap")
