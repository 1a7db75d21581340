"""A table of rules by operation name, for the walks that turn one kind of IR into another."""

from collections.abc import Callable
from typing import TypeVar

Rule = TypeVar("Rule")


class Rules(dict[str, Rule]):
    """How to convert operations, by name. An instance is also the decorator that registers a rule."""

    def __call__(self, *names: str) -> Callable[[Rule], Rule]:
        def register(function: Rule) -> Rule:
            self.update(dict.fromkeys(names, function))
            return function

        return register
