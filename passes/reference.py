"""The generated parts of docs/reference/passes.md and dialects.md. `make docs` writes them."""

import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import MISSING, Field, fields, replace
from functools import partial
from itertools import groupby
from typing import Any

from mtiac.dialects import mlir_context, mtia, tt
from mtiac.ir.definition import Op
from mtiac.ir.fields import AttributeField, ValueField
from mtiac.passes.base import Pass, Step, known_passes, step_name
from mtiac.passes.options import Options
from mtiac.passes.pipeline import to_llvm, to_mtia
from mtiac.target.machine import Machine, default_machine
from mtiac.target.reference import markdown_table

_EXAMPLE = re.compile(r"^(Before|After):\n((?: {4}.*\n?)+)", re.MULTILINE)


def _docstring(owner: object) -> str:
    return inspect.cleandoc(owner.__doc__ or "")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _pipeline(stage: Callable[[Options, Machine], list[Step]]) -> str:
    """A row for each of our passes, with the options that decide whether it runs, and one for each run of MLIR's."""

    def names(options: Options) -> list[str]:
        return [step_name(step) for step in stage(options, default_machine())]

    switches = [each.name for each in fields(Options) if each.type is bool]
    everything, ours = replace(Options(), **dict.fromkeys(switches, True)), known_passes()  # type: ignore[arg-type]
    without = {switch: names(replace(everything, **{switch: False})) for switch in switches}  # type: ignore[arg-type]
    rows = []
    for is_ours, run in groupby(names(everything), ours.__contains__):
        if not is_ours:
            rows.append((", ".join(f"`{name}`" for name in run), "MLIR's own.", ""))
        for name in run if is_ours else ():
            needs = ", ".join(f"`{switch}`" for switch in switches if name not in without[switch])
            rows.append((f"[`{name}`](#{name})", _one_line(_docstring(ours[name]).split("\n\n")[0]), needs))
    return markdown_table(["Pass", "Does", "Runs only with"], rows)


def _values(option: Field[Any]) -> tuple[str, str]:
    """What it takes, and its default."""
    if option.type is bool:
        return "0 or 1", str(int(bool(option.default)))
    choices = ", ".join(f"`{each}`" for each in option.metadata.get("choices", ()))
    return choices or "a whole number", f"`{option.default}`"


def _options() -> str:
    rows = [(f"`{each.name}`", *_values(each), each.metadata["doc"]) for each in fields(Options)]
    return markdown_table(["Option", "Values", "Default", "Effect"], rows)


def _pass(name: str, kind: type[Pass]) -> str:
    text = _EXAMPLE.sub(
        lambda found: f"{found[1]}:\n\n```mlir\n{textwrap.dedent(found[2])}```\n\n", _docstring(kind) + "\n"
    )
    options = [(f"`{key}`", *_values(each)) for key, each in kind.options().items()]
    parts = [f"### {name}", text.replace("\n\n\n", "\n\n").strip()]
    parts += [markdown_table(["Option", "Values", "Default"], options).strip()] if options else []
    return "\n\n".join(parts) + "\n"


def _passes() -> str:
    return "\n".join(_pass(name, kind) for name, kind in known_passes().items())


def _fields(fields: Sequence[ValueField]) -> str:
    """A list ends in dots, and a buffer says whether it is read or written."""
    uses = {(True, False): " (read)", (False, True): " (written)"}
    return ", ".join(
        f"`{each.name}{'...' * each.is_list}`{uses.get((each.role.is_read, each.role.is_written), '')}"
        for each in fields
    )


def _attribute(field: AttributeField) -> str:
    is_short = field.choices is not None and len(field.choices) <= 12
    choices = f" ({', '.join(map(str, field.choices or ()))})" if is_short else ""
    return f"`{field.name}`{'' if field.default is MISSING else '?'}{choices}"


def _operations(dialect: type) -> str:
    rows = []
    for op in sorted((each for each in Op.defined if each.dialect is dialect), key=lambda each: each.OPERATION_NAME):
        operands = ", ".join(filter(None, [_fields(op.operand_fields), *(f"`{each}`" for each in op.region_names)]))
        attributes = ", ".join(_attribute(each) for each in op.attribute_fields.values() if each.name != tt.ON_FP8.name)
        traits = ", ".join(str(each.name).lower().replace("_", "-") for each in op.traits)
        name = f"`{op.OPERATION_NAME}`, class `{op.__name__}`"
        rows.append((name, operands, attributes, _fields(op.result_fields), traits, _one_line(_docstring(op))))
    return markdown_table(["Operation", "Operands and regions", "Attributes", "Results", "Traits", "Meaning"], rows)


def _dialect(module: Any, dialect: type) -> str:
    with mlir_context():  # which imports every file of the dialects
        return f"{_docstring(module)}\n\n{_operations(dialect)}"


SECTIONS: dict[str, Callable[[], str]] = {
    "to mtia": partial(_pipeline, to_mtia),
    "to llvm": partial(_pipeline, to_llvm),
    "options": _options,
    "passes": _passes,
    "tt": partial(_dialect, tt, tt.Triton),
    "mtia": partial(_dialect, mtia, mtia.Mtia),
}
