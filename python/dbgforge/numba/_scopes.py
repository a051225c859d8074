"""The variables and scopes that describe a function's slots."""

from typing import Any

from llvmlite import ir

from dbgforge.numba import _unbound
from dbgforge.numba._builder import DIBuilder
from dbgforge.numba._slots import Slot, Slots


class Scopes:
    """A name with one view belongs to the function. Each line has a block for the others, with their views there."""

    def __init__(self, info: DIBuilder, builder: Any, slots: Slots, parameters: list[str], line: int) -> None:
        self._info, self._builder, self._slots, self._parameters = info, builder, slots, parameters
        self._at = (info.file, line, 1)
        self._changing = [name for name, own in slots.by_name.items() if len(own) > 1]
        self._blocks: dict[tuple[int, ...], int] = {}
        self._inlined: dict[tuple[str, str, int], int] = {}
        for name, own in slots.by_name.items():
            if name in parameters or len(own) <= 1:
                self._declare(info.body, name, own[0] if own else None)

    def with_views(self, views: dict[str, Any]) -> int:
        by_name = self._slots.by_name
        chosen = {
            name: next((slot for slot in by_name[name] if slot.view == views.get(name)), by_name[name][0])
            for name in self._changing
        }
        # A parameter that still has its first view needs no second variable.
        chosen = {name: it for name, it in chosen.items() if name not in self._parameters or it is not by_name[name][0]}
        if not chosen:
            return self._info.body
        key = tuple(slot.number for slot in chosen.values())
        if key not in self._blocks:
            self._blocks[key] = self._info.metadata.writer.block(self._info.body, self._at)
            for name, slot in chosen.items():
                self._declare(self._blocks[key], name, slot)
        return self._blocks[key]

    def inlined(self, parent: int, loc: Any, call_line: int) -> tuple[int, int]:
        """The scope and file for a line of a function that Numba has inlined, in which our names mean nothing."""
        info = self._info
        name, file = loc.get_raw_function_name() or "<inlined>", info.file_named(loc.filename)
        key = (loc.filename, name, call_line)
        if key not in self._inlined:
            callee = info.subprogram(name, [], (file, loc.line, 0))
            self._inlined[key] = info.metadata.writer.inlined(parent, callee, (info.file, call_line, 1))
        return self._inlined[key], file

    def _declare(self, scope: int, name: str, slot: Slot | None) -> None:
        info, pointers = self._info, self._slots.pointers
        lltype = slot.value.type.pointee if slot else ir.IntType(8).as_pointer()
        ty = info.types.of(slot.view if slot else None, lltype)
        if scope == info.body and name in self._parameters:
            variable = info.metadata.writer.parameter(scope, name, ty, self._at, self._parameters.index(name) + 1)
        else:
            variable = info.metadata.writer.local(scope, name, ty, self._at)
        if slot:
            offset = slot.number * info.types.size_of(slot.pointer.type)
            operations = f"DW_OP_plus_uconst, {offset}, DW_OP_deref, {_unbound.placeholder(info.types.size_of(lltype))}"
            info.metadata.declare(self._builder, variable, pointers, operations)
