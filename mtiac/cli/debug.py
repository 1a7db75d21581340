"""`mtiac debug`: runs a program, and stops in its launches."""

from typing import Any

from mtiac.cli.run import program_command, run_program


@program_command("Run a program, and step through its kernels.")
def debug(**flags: Any) -> None:
    """Run a program as `mtiac run` does, and stop at its first launch.

    Commands come from standard input; `help` lists them. When the input ends, the program runs to its end.
    """
    run_program(debugger=True, **flags)
