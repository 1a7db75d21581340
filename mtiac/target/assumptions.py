"""What a kernel's code assumes of the machine, and whether another machine lets it down.

Most of the compiler's keys are limits, and the simulator stops code that passes one. Two are layouts, which nothing
in a running program shows: on another layout, code that uses the unit gives wrong answers.
"""

from collections.abc import Mapping
from dataclasses import replace
from operator import attrgetter

from mtiac.target.errors import LaunchError
from mtiac.target.machine import COMPILER_KEYS, Machine, default_machine
from mtiac.target.metadata import Assumption, Metadata

VECTOR_LENGTH = "vector.register_bytes"
_LAYOUTS = {VECTOR_LENGTH: "vector", "dpe.tile": "dpe"}  # each with its unit, as a report's `busy` names it


def made_for(machine: Machine, metadata: Metadata) -> Metadata:
    """The metadata with this machine's values for the keys that it does not state."""
    values = {key: attrgetter(key)(machine) for key in COMPILER_KEYS} | _stated(metadata)
    return replace(metadata, machine=tuple(Assumption(*each) for each in values.items()))


def without_vector_length(metadata: Metadata) -> Metadata:
    """For C, whose vectors are fitted to the registers only when it is built."""
    return replace(metadata, machine=tuple(each for each in metadata.machine if each.key != VECTOR_LENGTH))


def differences(metadata: Metadata, machine: Machine) -> str:
    """A sentence on the keys in which the machine is not what the code was made for; empty if there are none."""
    return _difference(metadata.kernel, _stated(metadata), machine)


def check_layouts(metadata: Metadata, machine: Machine, busy: Mapping[str, int]) -> None:
    """Refuse the results of a launch that used a unit whose layout is not the one that the code was made for."""
    used = [key for key, unit in _LAYOUTS.items() if busy[unit]]
    stated = {key: value for key, value in _stated(metadata).items() if key in used}
    if difference := _difference(metadata.kernel, stated, machine):
        raise LaunchError(difference)


def doubt(metadata: Metadata, machine: Machine, busy: Mapping[str, int]) -> str:
    """A warning for a launch that used an unusual layout, by an ELF of format 1, which records no machine."""
    keys = [key for key, unit in _LAYOUTS.items() if busy[unit] and not metadata.machine]
    if unusual := [key for key in keys if attrgetter(key)(machine) != attrgetter(key)(default_machine())]:
        problem = f"its results are wrong unless it was compiled for this machine's {' and '.join(unusual)}"
        return f"does not record what machine it is for, and {problem}; compile it again to be sure"
    return ""


def _stated(metadata: Metadata) -> dict[str, int]:
    return {each.key: each.value for each in metadata.machine}


def _difference(kernel: str, stated: Mapping[str, int], machine: Machine) -> str:
    keys = [key for key, value in stated.items() if attrgetter(key)(machine) != value]
    if not keys:
        return ""
    theirs = " and ".join(f"{key} = {stated[key]}" for key in keys)
    ours = " and ".join(str(attrgetter(key)(machine)) for key in keys)
    return f"{kernel} was compiled for {theirs}, and this machine has {ours}; compile it with the same --machine"
