"""IR as the text that users read, edit and hand back."""

import re
import string
from dataclasses import replace

from mtiac.ir.attributes import Note
from mtiac.ir.locations import from_mlir_error, named, respell_hints
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import blocks_of, walk
from mtiac.target.errors import CompileError, SourcePosition

VERSION = 1
_VERSION_NOTE = Note("mtia.format", 1)  # on the module; only a later version would write it
_UNNAMED = "-"  # the file that MLIR names for text parsed from a string
_NAME = r"%(?!arg\d+\b)([A-Za-z_][\w$.]*)"
_TRITONS_FUNCTION = re.compile(r'^[ \t]*(?="?tt\.func\b)', re.MULTILINE)
_OUR_TEXT = "mtiac reads MLIR as `mtiac compile --emit tt` prints it"


def text_of(module: ir.Module, locations: bool = False) -> str:
    """Values are named after the kernel's variables."""
    return str(module.operation.get_asm(enable_debug_info=locations, use_name_loc_as_prefix=True, assume_verified=True))


def parse(text: str, file: str) -> ir.Module:
    """The verified module. Its values keep the names that the text gives them."""
    if found := _TRITONS_FUNCTION.search(text):
        place = SourcePosition(file, text.count("\n", 0, found.end()) + 1, found.end() - found.start() + 1)
        hint = "our `tt` has the same operations in another syntax; give mtiac the kernel's Python file instead"
        raise CompileError("this is Triton's own IR (TTIR), which mtiac does not read", [place], hint)
    try:
        module = ir.Module.parse(text)
    except ir.MLIRError as error:
        raise _mistake(from_mlir_error(error), file) from None
    if (version := _VERSION_NOTE.of(module.operation)) != VERSION:
        raise CompileError(f"{file} is IR of format {version}, and this mtiac reads {VERSION}", hint="upgrade mtiac")
    lines = text.encode().split(b"\n")  # MLIR counts columns in bytes
    for op in walk(module.operation):
        is_named = len(op.results) and not isinstance(op, arith.ConstantOp)
        op.location = _adopted(op.location, file, lines, rf"{_NAME}[^=%]*(, *%[^=]*)?= *$" if is_named else "$^", True)
        for argument in (each for block in blocks_of(op) for each in block.arguments):
            argument.set_location(_adopted(argument.location, file, lines, rf"^{_NAME}", False))
    return module


def _adopted(location: ir.Location, file: str, lines: list[bytes], pattern: str, looks_back: bool) -> ir.Location:
    """A place in the text gets the file's name, and the name that `pattern` finds before or after it."""
    if not (isinstance(location, ir.FileLineColLoc) and location.filename == _UNNAMED):
        return respell_hints(location)
    line, column = b"".join(lines[location.start_line - 1 : location.start_line]), location.start_col - 1
    found = re.search(pattern, (line[:column] if looks_back else line[column:]).decode(errors="replace"))
    place = ir.Location.file(file, location.start_line, location.start_col)
    return named(place, found[1]) if found and found.lastindex else place


def _mistake(error: CompileError, file: str) -> CompileError:
    positions = [replace(at, file=file) if at.file == _UNNAMED else at for at in error.positions]
    unknown = re.match(r"(?:custom op|unregistered operation) '([\w.]+)' (?:is unknown|found)", error.message)
    return CompileError(error.message, positions, _advice_on(unknown[1]) if unknown else "")


def _advice_on(operation: str) -> str:
    # MLIR cannot list its operations, so it is asked about each name that is one slip away.
    cuts = [(operation[:index], operation[index:]) for index in range(len(operation) + 1)]
    letters = ["", *string.ascii_lowercase, "_", "."]
    near = [head + letter + tail[skip:] for head, tail in cuts for letter in letters for skip in (0, 1)]
    near += [head + tail[1::-1] + tail[2:] for head, tail in cuts]
    if known := [name for name in dict.fromkeys(near) if ir.Context.current.is_registered_operation(name)]:
        return f"did you mean {' or '.join(known)}?"
    return _OUR_TEXT
