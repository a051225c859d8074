"""Makes a name mean its latest value.

Numba gives each assignment to x a variable of its own: x, x.1, x.2. Where one of those was the last to be stored,
the code gets a block in which x names it.
"""

from typing import Any, NamedTuple

from llvmlite import ir

from dbgforge.llvmlite import Metadata


class Version(NamedTuple):
    name: str
    slot: Any
    ty: int
    at: tuple[int, int, int]


# For each name that has been assigned, the index of its version, or _UNKNOWN where paths differ or it has died.
_State = dict[str, int]
_UNKNOWN = -1


def _source_name(version: Version) -> str:
    return version.name.partition(".")[0]


def _successors(block: Any) -> list[Any]:
    last = block.terminator
    if isinstance(last, ir.SwitchInstr):
        return [last.default, *(target for _, target in last.cases)]
    targets = getattr(last, "destinations", None) or getattr(last, "operands", None) or ()
    return [target for target in targets if isinstance(target, ir.Block)]


def _clearings(function: Any, slots: dict[int, tuple[str, int]]) -> set[int]:
    """The stores by which Numba clears a slot, when it makes it and when the variable dies.

    They look like `x = 0`. But that is a version's first store, or a copy of such a zero where paths are to meet.
    """
    clearings, assigned = set(), set()
    for block in function.blocks:
        stored_here, zero_names = set(), set()
        for store in (it for it in block.instructions if isinstance(it, ir.StoreInstr) and id(it.operands[1]) in slots):
            value, slot = store.operands[0], id(store.operands[1])
            name = slots[slot][0]
            is_copy = name in zero_names and slot not in stored_here
            if not isinstance(value, ir.Constant) or value.constant:
                zero_names.discard(name)
            elif block is not function.entry_basic_block and (slot not in assigned or is_copy):
                zero_names.add(name)
            else:
                clearings.add(id(store))
                continue
            assigned.add(slot)
            stored_here.add(slot)
    return clearings


class _Follower:
    def __init__(self, function: Any, versions: list[Version], metadata: Metadata, body: int) -> None:
        renamed = {_source_name(version) for version in versions if _source_name(version) != version.name}
        self.versions, self.metadata, self.body = versions, metadata, body
        self.slots = {
            id(it.slot): (_source_name(it), index) for index, it in enumerate(versions) if _source_name(it) in renamed
        }
        self.clearings = _clearings(function, self.slots)
        self.scopes: dict[frozenset[tuple[str, int]], int] = {frozenset(): body}
        self.declarations: list[tuple[int, Any]] = []

    def take(self, instruction: Any, state: _State) -> None:
        if isinstance(instruction, ir.StoreInstr) and id(instruction.operands[1]) in self.slots:
            name, index = self.slots[id(instruction.operands[1])]
            if id(instruction) not in self.clearings:
                state[name] = index
            elif state.get(name) == index:
                state[name] = _UNKNOWN

    def states_at_starts(self, function: Any) -> dict[int, _State]:
        states: dict[int, _State] = {id(block): {} for block in function.blocks}
        pending = {id(block): block for block in reversed(function.blocks)}
        while pending:
            key, block = pending.popitem()
            state = dict(states[key])
            for instruction in block.instructions:
                self.take(instruction, state)
            for successor in _successors(block):
                known = states[id(successor)]
                changes = {
                    name: _UNKNOWN if name in known else index
                    for name, index in state.items()
                    if known.get(name) not in (index, _UNKNOWN)
                }
                if changes:
                    known.update(changes)
                    pending[id(successor)] = successor
        return states

    def scope_of(self, state: _State) -> int:
        hidden = frozenset(
            (name, index) for name, index in state.items() if index == _UNKNOWN or self.versions[index].name != name
        )
        if hidden not in self.scopes:
            writer = self.metadata.writer
            scope = self.scopes[hidden] = writer.block(self.body, self.versions[0].at)
            for name, index in sorted(hidden):
                if index == _UNKNOWN:
                    some = next(version for version in self.versions if _source_name(version) == name)
                    writer.local(scope, name, some.ty, some.at)
                else:
                    version = self.versions[index]
                    self.declarations.append((writer.local(scope, name, version.ty, version.at), version.slot))
        return self.scopes[hidden]


def follow_versions(function: Any, versions: list[Version], metadata: Metadata, body: int) -> None:
    follower = _Follower(function, versions, metadata, body)
    if not follower.slots:
        return
    states, file = follower.states_at_starts(function), versions[0].at[0]
    for block in function.blocks:
        state, line, location = states[id(block)], None, None
        for instruction in block.instructions:
            own_line = getattr(instruction.metadata.get("dbg"), "line", None)
            # gdb stops once in each block of a line, so the scope changes only with the line.
            if own_line is not None and own_line != line:
                line, location = own_line, metadata.location(follower.scope_of(state), (file, own_line, 1))
            if own_line is not None:
                instruction.set_metadata("dbg", location)
            follower.take(instruction, state)
    builder = ir.IRBuilder()
    for variable, slot in follower.declarations:
        builder.position_after(slot)
        metadata.declare(builder, variable, slot)
