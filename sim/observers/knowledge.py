"""How many steps of each agent have surely happened. An agent is a core, or one of its queues."""

from mtiac.sim.basics.lists import bisect, copied
from mtiac.sim.native.language import inline, outline
from mtiac.target.commands import Unit

Knowledge = list[int]  # in order: each agent's number, with its steps in the low bits; never changed once made
AGENTS_OF_A_CORE = 1 + len(Unit)
_STEP_BITS = 44


@inline
def agent_of(pe: int, core: int) -> int:
    """The core's number as an agent. Its queues follow it, by Unit."""
    return (2 * pe + core) * AGENTS_OF_A_CORE


def first_step(agent: int) -> Knowledge:
    return [agent << _STEP_BITS | 1]


@outline
def steps_of(knowledge: Knowledge, agent: int) -> int:
    index = bisect(knowledge, agent << _STEP_BITS)
    return knowledge[index] % 2**_STEP_BITS if index < len(knowledge) and knowledge[index] >> _STEP_BITS == agent else 0


def stepped(knowledge: Knowledge, agent: int) -> Knowledge:
    later = copied(knowledge)
    later[bisect(later, agent << _STEP_BITS)] += 1
    return later


@outline
def join(first: Knowledge, second: Knowledge) -> Knowledge:
    """It is `first` itself if there is no news."""
    here, added, has_news = 0, 0, False
    for entry in second:
        while here < len(first) and first[here] >> _STEP_BITS < entry >> _STEP_BITS:
            here += 1
        is_new = here == len(first) or first[here] >> _STEP_BITS != entry >> _STEP_BITS
        added, has_news = added + is_new, has_news or is_new or first[here] < entry
    if not has_news:
        return first
    joined, here, there = [0] * (len(first) + added), 0, 0
    for index in range(len(joined)):
        mine = first[here] if here < len(first) else 2**63 - 1
        theirs = second[there] if there < len(second) else 2**63 - 1
        order = (mine >> _STEP_BITS) - (theirs >> _STEP_BITS)
        joined[index] = min(mine, theirs) if order else max(mine, theirs)
        here, there = here + (order <= 0), there + (order >= 0)
    return joined
