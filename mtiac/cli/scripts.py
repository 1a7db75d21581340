"""Runs a user's program in this process as `python` would, with our stand-in for Triton."""

import builtins
import os
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path
from pkgutil import get_importer
from types import FrameType, ModuleType, TracebackType

from mtiac.standin.finder import install
from mtiac.target.errors import SourcePosition


def prepare(script: str | None, arguments: Sequence[str] = ()) -> None:
    """Set the paths and arguments that `python script ...`, or else `python -m ...`, starts with."""
    sys.argv = [script or "-m", *arguments]
    folder = str(Path(script).resolve().parent) if script else os.getcwd()
    sys.path[: 0 if sys.flags.safe_path else 1] = [folder]
    install()


def run_script(script: str) -> None:
    path = os.path.abspath(script)
    if get_importer(path):  # a folder or a zip file
        runpy.run_path(path, run_name="__main__")
        return
    # Unlike runpy, leave sys.argv[0] as it was typed, and __main__ in place for threads and exit functions.
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=path, __builtins__=builtins)
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(main))


def run_module(module: str) -> None:
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def users_traceback(error: BaseException) -> TracebackType | None:
    """The error's traceback from the first frame that is the user's."""
    entry = error.__traceback__
    while entry and _is_ours(entry.tb_frame):
        entry = entry.tb_next
    return entry


def users_last_line(error: BaseException) -> SourcePosition | None:
    """Where the user's code last was when the error was raised, outside libraries if it can be."""
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if not _is_ours(frame)]
    places = [SourcePosition(frame.f_code.co_filename, line) for frame, line in frames]
    places = [each for each in places if not _is_installed(each.file)] or places
    return places[-1] if places else None


def _is_installed(file: str) -> bool:
    return "site-packages" in file or file.startswith(sysconfig.get_path("stdlib") + os.sep)


def _is_ours(frame: FrameType) -> bool:
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in ("mtiac", "runpy", "contextlib", "functools", "importlib", "torch_mlir")
