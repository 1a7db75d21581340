"""The integer functions that scalar effects use. Registers hold signed Python integers."""

ONES = 2**64 - 1


def wrap(value: int) -> int:
    """The low 64 bits, signed."""
    return (value + 2**63 & ONES) - 2**63


def word(value: int) -> int:
    """The low 32 bits, signed."""
    return (value + 2**31 & 2**32 - 1) - 2**31


def quotient(a: int, b: int) -> int:
    """Rounds towards zero; all ones for a division by zero."""
    if b == 0:
        return -1
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def remainder(a: int, b: int) -> int:
    return a - b * quotient(a, b)
