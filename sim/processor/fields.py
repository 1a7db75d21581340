"""The fields of the words that a core writes to its control registers."""

from collections.abc import Callable

from mtiac.sim.native.language import generated
from mtiac.target.registers import AMOUNT, DEFINITION, RANGE, Word


def _unpacking(word: Word) -> Callable[[], list[str]]:
    widths = [bits for _, bits in word.fields]
    parts = [f"word >> {sum(widths[:index])} & {2**bits - 1}" for index, bits in enumerate(widths)]
    return lambda: [f"return {', '.join(parts)}"]


@generated(_unpacking(AMOUNT))
def amount_fields(word: int) -> tuple[int, int]: ...


@generated(_unpacking(DEFINITION))
def definition_fields(word: int) -> tuple[int, int, int]: ...


@generated(_unpacking(RANGE))
def range_fields(word: int) -> tuple[int, int]: ...
