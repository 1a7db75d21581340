"""Finds where a kernel would update in place what another of its programs still reads.

Inductor checks this by the names of buffers, and misses an array that has been updated before or is read as a view.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from torch._inductor.dependencies import MemoryDep
from torch._inductor.virtualized import V


def raced_arrays(steps: Iterable[Any]) -> set[str]:
    """Those that one kernel of these steps would update, and also read or write in another order."""
    nodes = [node for step in steps for node in step.get_nodes()]
    updates = [each for node in nodes if node.has_aliasing_or_mutation() for each in node.read_writes.writes]
    updates = [each for each in updates if V.graph.get_buffer(each.name).get_mutation_names()]
    return {
        array_of(update.name)
        for update in updates
        for other in _accesses(nodes)
        if other is not update and array_of(other.name) == array_of(update.name) and not _commute(update, other)
    }


def array_of(name: str) -> str:
    """The buffer that owns the memory of this one."""
    buffer = V.graph.name_to_buffer.get(name := _before_updates(name))
    owners = buffer.get_inputs_that_alias_output() if buffer else ()
    return array_of(owners[0]) if owners else name


def _before_updates(name: str) -> str:
    return str(V.graph.scheduler.mutation_real_name.get(name, name))


def _accesses(nodes: Iterable[Any]) -> Iterator[MemoryDep]:
    return (each for node in nodes for each in node.read_writes.reads_and_writes() if isinstance(each, MemoryDep))


def _commute(update: MemoryDep, other: MemoryDep) -> bool:
    """Whether both are atomic sums, or each element falls to the same lane of both."""
    if update.mode == other.mode == "atomic_add":
        return True
    if update.is_indirect() or other.is_indirect() or _before_updates(update.name) != _before_updates(other.name):
        return False
    first, second = update.normalize(), other.normalize()
    return bool((first.index, first.size) == (second.index, second.size))
