"""Tables of rules by the class of an operation: for the walks that convert IR, and for peepholes."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from mtiac.ir.edit import before, replace
from mtiac.ir.mlir import ir
from mtiac.ir.query import Selector, is_a, walk

Rule = TypeVar("Rule")


class Rules(Generic[Rule]):
    """An instance is also the decorator that registers a rule, for operations of the kinds that it is given."""

    def __init__(self) -> None:
        self._registered: list[tuple[tuple[Selector, ...], Rule]] = []
        self._by_class: dict[type, list[Rule]] = {}

    def __call__(self, *kinds: Selector) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self._registered.append((kinds, rule))
            self._by_class.clear()
            return rule

        return register

    def all_for(self, op: ir.OpView) -> list[Rule]:
        if type(op) not in self._by_class:
            self._by_class[type(op)] = [rule for kinds, rule in self._registered if is_a(op, *kinds)]
        return self._by_class[type(op)]

    def first_for(self, op: ir.OpView) -> Rule | None:
        return next(iter(self.all_for(op)), None)


class Patterns(Rules[Callable[[Any], ir.Value | None]]):
    """A pattern builds a value to replace its operation's one result, or declines with None.

    They are tried in one walk, in the order of their definition. MLIR's greedy driver would also fold and erase on the
    way, and call into Python for every visit of every operation.
    """

    def rewrite(self, root: ir.OpView) -> None:
        for op in walk(root):
            if patterns := self.all_for(op):
                with before(op):
                    found = next((value for each in patterns if (value := each(op)) is not None), None)
                if found is not None:
                    replace(op, [found])
