"""The variables and scopes that describe a function's slots."""

from typing import Any

from llvmlite import ir

from dbgforge.numba import _unbound, _views
from dbgforge.numba._builder import DIBuilder
from dbgforge.numba._slots import Slot, Slots


class Scopes:
    """A name with one view belongs to the function. Each line has a block for the others, with their views there."""

    def __init__(
        self, info: DIBuilder, builder: Any, slots: Slots, parameters: list[str], line: int, has_copies: bool
    ) -> None:
        self._info, self._builder, self._slots, self._parameters = info, builder, slots, parameters
        self._at = (info.file, line, 1)
        self._changing = [name for name, own in slots.by_name.items() if len(own) > 1]
        if has_copies and not set(self._changing) - set(parameters):
            self._changing += [name for name, own in slots.by_name.items() if own and name not in parameters][-1:]
        self._blocks: dict[tuple[Any, ...], int] = {}
        self._inlined: dict[tuple[str, str, int], int] = {}
        for name, own in slots.by_name.items():
            if name in parameters or name not in self._changing:
                self._declare(info.body, name, own[:1])

    def with_views(self, views: dict[str, Any], copy: int) -> int:
        """gdb stops once in each block of a line, so each copy of a line has its own. That needs a variable."""
        by_name, chosen = self._slots.by_name, dict[str, list[Slot]]()
        for name in self._changing:
            own, view = by_name[name], views.get(name)
            shown = own if view is _views.EITHER else [slot for slot in own if slot.view == view] or own[:1]
            # A parameter that still has its first view needs no second variable.
            if name not in self._parameters or shown != own[:1]:
                chosen[name] = shown
        if copy > 0 and not chosen:
            chosen = {name: by_name[name][:1] for name in self._parameters[:1]}
        if not chosen:
            return self._info.body
        key = (copy, *(tuple(slot.number for slot in shown) for shown in chosen.values()))
        if key not in self._blocks:
            self._blocks[key] = self._info.metadata.writer.block(self._info.body, self._at)
            for name, shown in chosen.items():
                self._declare(self._blocks[key], name, shown)
        return self._blocks[key]

    def inlined(self, parent: int, loc: Any, call_line: int) -> tuple[int, int]:
        """The scope and file for a line of a function that Numba has inlined, in which our names mean nothing."""
        info = self._info
        name, file = loc._raw_function_name() or "<inlined>", info.file_named(loc.filename)
        key = (loc.filename, name, call_line)
        if key not in self._inlined:
            callee = info.subprogram(name, [], (file, loc.line, 0))
            self._inlined[key] = info.metadata.writer.inlined(parent, callee, (info.file, call_line, 1))
        return self._inlined[key], file

    def _declare(self, scope: int, name: str, shown: list[Slot]) -> None:
        """The variable is one slot, or the pointers to several, or optimised out."""
        info, types = self._info, self._info.types
        pointer = ir.IntType(8).as_pointer()
        operations = f"DW_OP_plus_uconst, {shown[0].number * types.size_of(pointer)}" if shown else ""
        if len(shown) == 1:
            lltype = shown[0].value.type.pointee
            ty = types.of(shown[0].view, lltype)
            operations += f", DW_OP_deref, {_unbound.placeholder(types.size_of(lltype))}"
        elif shown:
            ranked = sorted(enumerate(shown), key=lambda it: _views.width(it[1].view))
            ty = types.either(tuple((index, slot.view, slot.value.type.pointee) for index, slot in ranked))
        else:
            ty = types.of(None, pointer)
        if scope == info.body and name in self._parameters:
            variable = info.metadata.writer.parameter(scope, name, ty, self._at, self._parameters.index(name) + 1)
        else:
            variable = info.metadata.writer.local(scope, name, ty, self._at)
        if shown:
            info.metadata.declare(self._builder, variable, self._slots.pointers, operations)
