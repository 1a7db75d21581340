"""What rides in a location, which every pass keeps: the source position, a variable's name and the author's core hint.

callsite("name"(fused<"core0">["kernel.py":7:9]) at "kernel.py":20:5)
"""

from mtiac.ir.mlir import arith, ir
from mtiac.target.errors import CompileError, SourcePosition

CORE_HINTS = {"core0": 0, "core1": 1}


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


def named(location: ir.Location, name: str) -> ir.Location:
    """A dump calls the values made there by this name, in place of any that they had."""
    if isinstance(location, ir.CallSiteLoc):
        return ir.Location.callsite(named(location.callee, name), [location.caller])
    distinct = name + "_" * (name in CORE_HINTS)  # or `respell_hints` would take it for a hint
    return ir.Location.name(distinct, unnamed(location))


def name_in(location: ir.Location) -> str:
    while isinstance(location, ir.CallSiteLoc):
        location = location.callee
    return location.name_str if isinstance(location, ir.NameLoc) else ""


def unnamed(location: ir.Location) -> ir.Location:
    if isinstance(location, ir.CallSiteLoc) and name_in(location):
        return ir.Location.callsite(unnamed(location.callee), [location.caller])
    return location.child_loc if isinstance(location, ir.NameLoc) else location


def set_name(value: ir.Value, name: str) -> None:
    """Has dumps call `value` by this name, and with it any other result of its operation."""
    if isinstance(owner := value.owner, ir.Block):
        ir.BlockArgument(value).set_location(named(value.location, name))
    else:
        owner.location = named(value.location, name)


def pass_name(old: ir.Value, new: ir.Value) -> None:
    """A value that stands for another takes its name, unless it has one. Constants read best as MLIR names them."""
    if (name := name_in(old.location)) and not name_in(new.location) and not isinstance(new.owner, arith.ConstantOp):
        set_name(new, name)


def hinted(location: ir.Location, core: int) -> ir.Location:
    return ir.Location.fused([location], ir.StringAttr.get(f"core{core}"))


def hinted_core(location: ir.Location) -> int | None:
    """The core that the author asked for."""
    if isinstance(location, ir.CallSiteLoc):
        inner = hinted_core(location.callee)
        return hinted_core(location.caller) if inner is None else inner
    if isinstance(location, ir.NameLoc):
        return hinted_core(location.child_loc)
    return CORE_HINTS.get(str(location.metadata).strip('"')) if isinstance(location, ir.FusedLoc) else None


def respell_hints(location: ir.Location) -> ir.Location:
    """Release 0.1.0 wrote a hint as a name, `"core0"("kernel.py":7:9)`."""
    if isinstance(location, ir.CallSiteLoc):
        return ir.Location.callsite(respell_hints(location.callee), [respell_hints(location.caller)])
    if isinstance(location, ir.NameLoc) and location.name_str in CORE_HINTS:
        return hinted(location.child_loc, CORE_HINTS[location.name_str])
    return location


def error_at(op: ir.OpView, message: str, hint: str = "") -> CompileError:
    return CompileError(message, positions_of(op.location), hint)


def from_mlir_error(error: ir.MLIRError, during: str = "") -> CompileError:
    suffix = f" ({during})" if during else ""
    for diagnostic in error.error_diagnostics:
        return CompileError(diagnostic.message + suffix, positions_of(ir.Location.from_attr(diagnostic.location.attr)))
    return CompileError(error.message + suffix)
