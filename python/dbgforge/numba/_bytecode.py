"""What a function does in Python: its names, its assignments, and the lines that each of those reaches."""

import dis
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from types import CodeType
from typing import NamedTuple

_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD_NO_INTERRUPT")


class Assignment(NamedTuple):
    name: str
    # The index of its instruction.
    at: int


def _assigned(instruction: dis.Instruction) -> tuple[str, ...]:
    if instruction.opname in ("STORE_FAST", "STORE_DEREF", "DELETE_FAST", "DELETE_DEREF"):
        return (instruction.argval,)
    if instruction.opname == "STORE_FAST_STORE_FAST":
        return tuple(instruction.argval)
    if instruction.opname == "STORE_FAST_LOAD_FAST":
        return (instruction.argval[0],)
    return ()


@lru_cache(maxsize=8)
def names_read(code: CodeType) -> set[str]:
    loads = (it.argval for it in dis.get_instructions(code) if "LOAD_FAST" in it.opname or it.opname == "LOAD_DEREF")
    return {name for names in loads for name in (names if isinstance(names, tuple) else [names])}


class Bytecode:
    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._instructions = list(dis.get_instructions(code))
        line_at = {offset: line for start, end, line in code.co_lines() for offset in range(start, end, 2)}
        self._lines = [line_at.get(it.offset) or 0 for it in self._instructions]
        self.lines = set(self._lines) - {0}
        # Numba puts statements of its own on the line of `def` or its decorator.
        self.heading_line = code.co_firstlineno if len(self.lines) > 1 else None
        self._assigned_on: dict[str, set[int]] = {}
        for at, instruction in enumerate(self._instructions):
            for name in _assigned(instruction):
                self._assigned_on.setdefault(name, set()).update(self._lines[at - 1 : at + 1])
        self.call_lines = {
            line for it, line in zip(self._instructions, self._lines, strict=True) if "CALL" in it.opname
        }
        self.names = [name for name in dict.fromkeys(code.co_varnames + code.co_cellvars) if name.isidentifier()]

    def assigns(self, name: str) -> bool:
        """Whether this function, or one nested in it, may."""
        return name in self._code.co_cellvars or name in self._assigned_on

    def may_assign(self, name: str, line: int) -> bool:
        """Numba makes up variables such as `a_shape`, which the function may have too."""
        return name in self._code.co_cellvars or line in self._assigned_on.get(name, ())

    def loop_variable(self, line: int) -> str | None:
        """The name that the `for` on this line assigns."""
        for at, instruction in enumerate(self._instructions):
            if instruction.opname == "FOR_ITER" and self._lines[at] == line:
                return next(iter(_assigned(self._instructions[at + 1])), None)
        return None

    def missing(self, present: Counter[tuple[str, int]]) -> list[Assignment]:
        """The assignments and deletions that are not among those present, which are counted by name and line."""
        left, missing = present.copy(), []
        for at, instruction in enumerate(self._instructions):
            before = self._instructions[at - 1]
            for name in _assigned(instruction):
                if before.opname.startswith("LOAD_FAST") and before.argval == name and not instruction.is_jump_target:
                    continue
                # Numba may fold a store into the operation before it.
                keys = [key for key in ((name, self._lines[at]), (name, self._lines[at - 1])) if left[key] > 0]
                if keys and instruction.opname.startswith("STORE"):
                    left[keys[0]] -= 1
                else:
                    missing.append(Assignment(name, at))
        return missing

    def missing_in_closures(self, present: Counter[tuple[str, int]]) -> set[str]:
        """The names that a nested function assigns as `nonlocal`, where that assignment is not present."""
        names = set()
        for nested in (Bytecode(it) for it in self._code.co_consts if isinstance(it, CodeType)):
            lost = {it.name for it in nested.missing(present)} | nested.missing_in_closures(present)
            names |= lost & set(nested._code.co_freevars)
        return names

    def instructions_of(self, lines: set[int]) -> list[int]:
        return [at for at, line in enumerate(self._lines) if line in lines]

    def lines_reached(self, starts: Iterable[int], name: str | None = None) -> set[int]:
        """The lines that can begin after one of these instructions, before the name is assigned again."""
        pending, seen, lines = list(starts), set(), set()
        while pending:
            at = pending.pop()
            for successor in self._successors[at]:
                if self._lines[successor] != self._lines[at] or successor <= at:
                    lines.add(self._lines[successor])
                if successor not in seen and name not in _assigned(self._instructions[successor]):
                    seen.add(successor)
                    pending.append(successor)
        return lines

    @cached_property
    def _successors(self) -> list[list[int]]:
        index = {it.offset: at for at, it in enumerate(self._instructions)}
        handlers = getattr(dis.Bytecode(self._code), "exception_entries", ())
        successors = []
        for at, instruction in enumerate(self._instructions):
            targets = [index[it.target] for it in handlers if it.start <= instruction.offset < it.end]
            if instruction.opcode in dis.hasjrel or instruction.opcode in dis.hasjabs:
                targets.append(index[instruction.argval])
            if instruction.opname not in _ENDS + _JUMPS and at + 1 < len(index):
                targets.append(at + 1)
            successors.append(targets)
        return successors
