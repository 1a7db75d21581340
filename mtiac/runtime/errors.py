"""How a launch is refused before it starts."""

from mtiac.target.errors import MtiacError


class LaunchError(MtiacError):
    """A launch's grid, arguments or keywords cannot be used."""


class ArgumentError(LaunchError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"argument `{self.name}` {self.problem}"
