"""Works out what to compile a kernel for: from the flags, its annotations and defaults, or its first launch."""

import shlex
import sys
from collections.abc import Collection, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from mtiac.cli import scripts
from mtiac.cli.kernel_file import KernelFile
from mtiac.frontend.arguments import RuntimeValue
from mtiac.language.functions import Parameter, unwrap
from mtiac.runtime import hooks
from mtiac.runtime.arguments.signature import format_entry, parse_constant, parse_entry, split_entries, without_overlaps
from mtiac.runtime.arguments.specialize import scalar_type
from mtiac.runtime.autotune import Autotuner, Wrapper
from mtiac.runtime.jit import JITFunction
from mtiac.target.errors import CompileError, MtiacError, SourcePosition

DOUBTS_SHOWN = 3


@dataclass(frozen=True)
class Request:
    function: JITFunction
    arguments: tuple[Any, ...]  # one for each parameter, as the frontend takes them
    keywords: Mapping[str, Any] = field(default_factory=dict)  # of the launch that it was taken from


class _Launched(BaseException):
    """Stops the script at the launch. It is no Exception, so that the script does not catch it."""

    def __init__(self, request: Request) -> None:
        self.request = request


def discover(path: str, kernel: str | None, signature: str | None, defines: Mapping[str, str]) -> Request:
    scripts.prepare(path)
    file = KernelFile(path)
    name = file.choose(kernel)
    constants = {key: parse_constant(text) for key, text in defines.items()}
    with redirect_stdout(sys.stderr):  # standard output is for the compiled code
        try:
            function = _define(file, name)
        except CompileError as error:
            # It may need a variable of the function that makes it, which only running the file gives.
            if signature is None and isinstance(launch := _first_launch(path, name), Request):
                return _overridden(launch, constants)
            raise error from None
        function.check_defines(constants)
        given = ({} if signature is None else _from_signature(function, signature)) | constants
        known = _declared(function) | given
        missing = [parameter for parameter in function.params if parameter.name not in known]
        if missing and all(parameter.is_constexpr for parameter in missing):
            known = _first_config(file, name) | known
        if known.keys() >= set(function.arg_names):
            _warn(file, name, _declared(function).keys() - given.keys())
            return Request(function, without_overlaps([known[each] for each in function.arg_names]))
        launch = _first_launch(path, function.name) if signature is None else ""
    if isinstance(launch, Request):
        return _overridden(launch, constants)
    unknown = ", ".join(each for each in function.arg_names if each not in known)
    hint = f"fill in the blanks and run\n    {_command_line(path, function, known, name)}"
    position = SourcePosition(function.file, function.line)
    raise CompileError(f"cannot tell what to compile {name} for: nothing gives {unknown}{launch}", [position], hint)


def _warn(file: KernelFile, name: str, defaulted: Collection[str]) -> None:
    """Say where the kernel may not be the one that running the file would compile."""
    decided = file.set_by_decorators(name) if defaulted else {}
    doubts = [(line, f"{key} has its default and not this value") for key, line in decided.items() if key in defaulted]
    doubts = sorted({*doubts, *file.doubts})
    for line, doubt in doubts[:DOUBTS_SHOWN]:
        position = SourcePosition(file.path, line)
        print(f"{position}: warning: {doubt}, which may change {name}", *position.excerpt(), sep="\n", file=sys.stderr)
    if doubts:
        more = f"there are {len(doubts) - DOUBTS_SHOWN} more; " * (len(doubts) > DOUBTS_SHOWN)
        advice = "give parameters with -D, and set what the kernel reads by assignments at the top of the file"
        print(f"hint: {more}{advice}", file=sys.stderr)


def _command_line(path: str, function: JITFunction, known: Mapping[str, Any], name: str) -> str:
    """The command that compiles the kernel for these arguments, with blanks for those that are not known."""
    types, flags = [], []
    for each in function.params:
        entry = format_entry(known[each.name]) if each.name in known else None
        if each.is_constexpr:
            flags += ["-D", f"{each.name}={entry or '<value>'}"]
        else:
            types.append(entry or f"<type of {each.name}>")
    return shlex.join(["mtiac", "compile", path, "-k", name, "--signature", ",".join(types), *flags])


def _define(file: KernelFile, name: str) -> JITFunction:
    try:
        kernel = file.define(name)
    except CompileError:
        raise
    except (Exception, SystemExit) as error:
        position = scripts.users_last_line(error)
        message = f"{name} depends on this line, which fails with {type(error).__name__}: {error}"
        raise CompileError(message, [position] if position else []) from None
    while isinstance(kernel, Wrapper):
        kernel = kernel.fn
    if not isinstance(kernel, JITFunction):
        raise CompileError(f"{name} in {file.path} is not a jit function")
    return kernel


def _declared(function: JITFunction) -> dict[str, Any]:
    return {each.name: _from_declaration(each) for each in function.params if each.type or each.has_default}


def _from_declaration(parameter: Parameter) -> Any:
    if parameter.type and not parameter.is_constexpr:
        return RuntimeValue(parameter.type)
    if isinstance(parameter.default, int | float) and not parameter.is_constexpr:
        return RuntimeValue(scalar_type(parameter.name, parameter.default))
    return unwrap(parameter.default)


def _from_signature(function: JITFunction, signature: str) -> dict[str, Any]:
    entries = split_entries(signature)
    listed = [each for each in function.params if not each.is_constexpr]
    if len(entries) == len(function.params):  # as Triton's own tools write it, with the constants in their places
        listed = function.params
    if len(entries) > len(listed) or not all(each.has_default for each in listed[len(entries) :]):
        names = ", ".join(each.name for each in listed)
        count = "1 entry" if len(entries) == 1 else f"{len(entries)} entries"
        hint = "give one for each of these, with commas between them, and each constexpr with -D NAME=VALUE"
        raise CompileError(f"the signature has {count}, and {function.name} needs {len(listed)}: {names}", hint=hint)
    pairs = [(each, entry) for each, entry in zip(listed, entries, strict=False) if entry != "constexpr"]
    return {each.name: parse_constant(entry) if each.is_constexpr else parse_entry(entry) for each, entry in pairs}


def _first_config(file: KernelFile, name: str) -> dict[str, Any]:
    """The constants of an autotuned kernel's first configuration, if its decorators can be run here."""
    with suppress(Exception, SystemExit):
        kernel = file.define(name, decorated=True)
        while isinstance(kernel, Wrapper):
            if isinstance(kernel, Autotuner):
                return dict(kernel.configs[0].kwargs)
            kernel = kernel.fn
    return {}


def _first_launch(path: str, name: str) -> Request | str:
    """Run the file until it launches the kernel. If it never does, say why, as the end of a sentence."""

    def stop(function: JITFunction, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> None:
        if function.name == name:
            raise _Launched(Request(function, arguments, keywords))

    hooks.before_compile.add(stop)
    try:
        scripts.run_script(path)
    except _Launched as launched:
        return launched.request
    except SystemExit:
        return ", and the file exits without launching it"
    except Exception as error:
        cause = error.message if isinstance(error, CompileError) else error
        kind = "" if isinstance(error, MtiacError) else f"{type(error).__name__}: "
        return f", and the file fails before launching it, at {scripts.users_last_line(error)}: {kind}{cause}"
    finally:
        hooks.before_compile.remove(stop)
    return ", and the file does not launch it"


def _overridden(launch: Request, constants: Mapping[str, Any]) -> Request:
    launch.function.check_defines(constants)
    given = zip(launch.function.arg_names, launch.arguments, strict=True)
    return replace(launch, arguments=tuple(constants.get(name, argument) for name, argument in given))
