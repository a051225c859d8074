"""Forward data flow over the blocks of Numba's IR."""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import Any, TypeVar

State = TypeVar("State")


def states_before(
    blocks: dict[int, Any], first: State, step: Callable[[State, Any], State], join: Callable[[State, State], State]
) -> Iterator[tuple[Any, State]]:
    """Each statement that can be reached, with the state in front of it. Neither function may change a state."""
    starts, pending = {min(blocks): first}, [min(blocks)]
    while pending:
        label = heappop(pending)
        state = starts[label]
        for statement in blocks[label].body:
            state = step(state, statement)
        for target in blocks[label].terminator.get_targets():
            joined = join(starts[target], state) if target in starts else state
            if target not in starts or joined != starts[target]:
                starts[target] = joined
                if target not in pending:
                    heappush(pending, target)
    for label, state in sorted(starts.items()):
        for statement in blocks[label].body:
            yield statement, state
            state = step(state, statement)
