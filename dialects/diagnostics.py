"""From MLIR's locations and diagnostics to errors that point into the user's source."""

from mtiac.dialects.mlir import ir
from mtiac.target.errors import CompileError, SourcePosition


def positions_of(location: ir.Location) -> list[SourcePosition]:
    """The place itself, then the calls that led there."""
    if isinstance(location, ir.FileLineColLoc):
        return [SourcePosition(location.filename, location.start_line, location.start_col)]
    if isinstance(location, ir.CallSiteLoc):
        return positions_of(location.callee) + positions_of(location.caller)
    if isinstance(location, ir.NameLoc):
        return positions_of(location.child_loc)
    if isinstance(location, ir.FusedLoc):
        return next(filter(None, map(positions_of, location.locations)), [])
    return []


def error_at(op: ir.Operation, message: str, hint: str = "") -> CompileError:
    return CompileError(message, positions_of(op.location), hint)


def from_mlir_error(error: ir.MLIRError, during: str = "") -> CompileError:
    suffix = f" ({during})" if during else ""
    for diagnostic in error.error_diagnostics:
        return CompileError(diagnostic.message + suffix, positions_of(ir.Location.from_attr(diagnostic.location.attr)))
    return CompileError(error.message + suffix)
