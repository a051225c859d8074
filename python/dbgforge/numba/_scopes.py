"""The variables and scopes that describe a function's slots."""

from typing import Any

from llvmlite import ir

from dbgforge.numba import _unbound, _views
from dbgforge.numba._builder import DIBuilder
from dbgforge.numba._slots import Slot, Slots


class Scopes:
    """A name with one view belongs to the function. The others are in blocks, once on the way to each line's."""

    def __init__(self, info: DIBuilder, builder: Any, slots: Slots, parameters: list[str], line: int) -> None:
        self._info, self._builder, self._slots, self._parameters = info, builder, slots, parameters
        self._at = (info.file, line, 1)
        self._inlined: dict[tuple[str, str, int], int] = {}
        # By line and the number of its copy.
        self.of_line: dict[tuple[int, int], int] = {}

    def declare_all(self, views_at: dict[int, dict[str, Any]], copy_counts: dict[int, int]) -> None:
        """gdb stops once in each block of a line, so each copy of a line has its own, and that needs a variable."""
        by_name, most_copies = self._slots.by_name, max(copy_counts.values(), default=0)
        in_blocks = [name for name, own in by_name.items() if len(own) > 1]
        if most_copies > 1 and set(in_blocks) <= set(self._parameters):
            in_blocks += [name for name, own in by_name.items() if own and name not in self._parameters][-1:]
        for name, own in by_name.items():
            if name in self._parameters or name not in in_blocks:
                self._declare(self._info.body, name, own[:1])
        for copy in range(most_copies):
            lines = {line: views for line, views in sorted(views_at.items()) if copy < copy_counts[line]}
            block = self._block_in(self._info.body)
            if copy > 0 and set(in_blocks) <= set(self._parameters):
                for name in [name for name in self._parameters if name not in in_blocks][:1]:
                    self._declare(block, name, by_name[name][:1])
            self._declare_over(block, lines, copy, in_blocks)

    def _block_in(self, parent: int) -> int:
        return self._info.metadata.writer.block(parent, self._at)

    def _declare_over(self, block: int, lines: dict[int, dict[str, Any]], copy: int, names: list[str]) -> None:
        """Declares the names that have one view on all these lines, and halves the lines for the rest."""
        changing = []
        for name in names:
            own, views = self._slots.by_name[name], {at[name] for at in lines.values() if name in at}
            if len(views) > 1:
                changing.append(name)
                continue
            shown = own if _views.EITHER in views else [slot for slot in own if slot.view in views] or own[:1]
            # A parameter that still has its first view needs no second variable.
            if name not in self._parameters or shown != own[:1] or copy > 0:
                self._declare(block, name, shown)
        if not changing:
            self.of_line |= {(line, copy): block for line in lines}
            return
        items = list(lines.items())
        for half in (items[: len(items) // 2], items[len(items) // 2 :]):
            self._declare_over(self._block_in(block), dict(half), copy, changing)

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
