"""Where the debugger's commands come from, and where its answers go."""

import sys
from collections.abc import Iterable
from contextlib import suppress

PROMPT = "(mtiac) "


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask() -> str:
    """Commands that come from a file are echoed, so that the output reads like a session at a terminal."""
    if is_interactive():
        with suppress(ImportError):
            import readline  # noqa: F401  (importing it gives `input` editing and a history)
        return input(PROMPT)
    try:
        line = input(PROMPT)
    except (RuntimeError, ValueError) as error:  # standard input is closed, or is not text
        raise EOFError from error
    print(line, flush=True)
    return line


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print("".join(each if each.isprintable() else " " for each in line), flush=True)
