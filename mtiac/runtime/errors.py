"""How a launch is refused before it starts."""

from mtiac.target.errors import LaunchError

__all__ = ["ArgumentError", "LaunchError"]


class ArgumentError(LaunchError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"argument `{self.name}` {self.problem}"
