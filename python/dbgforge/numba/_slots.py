"""The stack slots from which a debugger reads Python's names.

Numba clears its own variables after their last use, and the optimiser removes them. So each name has a slot for each
of its views, and a pointer that leads to the slot only while that has the name's value. A slot holds a reference, as
a name does in Python, so nothing that it shows has been freed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from dbgforge.llvmlite import Metadata
from dbgforge.numba import _views

_POINTER = ir.IntType(8).as_pointer()


@dataclass
class Slot:
    view: Any
    # Its place among the pointers.
    number: int
    value: Any
    pointer: Any
    holds_reference: bool


def holds_reference(context: Any, view: Any) -> bool:
    return bool(context.data_model_manager[view].contains_nrt_meminfo())


class Slots:
    """Those of one LLVM function."""

    def __init__(self, context: Any, builder: Any, views: dict[str, list[Any]]) -> None:
        self._context, self._builder = context, builder
        count = sum(map(len, views.values()))
        self.pointers = cgutils.alloca_once(builder, ir.ArrayType(_POINTER, count), name="names", zfill=False)
        # Once its address has escaped, the optimiser keeps what is stored in it, and in what that points to.
        with builder.goto_entry_block():
            builder.asm(ir.FunctionType(ir.VoidType(), [self.pointers.type]), "", "r,~{memory}", [self.pointers], True)
        self.by_name: dict[str, list[Slot]] = {name: [] for name in views}
        named = ((name, view) for name in views for view in views[name])
        for number, (name, view) in enumerate(named):
            value = cgutils.alloca_once(builder, context.get_value_type(view), zfill=False)
            pointer = cgutils.gep_inbounds(builder, self.pointers, 0, number)
            is_counted = context.enable_nrt and holds_reference(context, view)
            self.by_name[name].append(Slot(view, number, value, pointer, is_counted))

    def assign(self, name: str, value: Any, ty: Any, source: Any) -> None:
        """The value has the type ty, whose view is source."""
        if source is not None:
            value = self._context.cast(self._builder, value, ty, source)
        for slot in self.by_name[name]:
            if source is not None and _views.keeps_value(self._context.typing_context, source, slot.view):
                cast = self._context.cast(self._builder, value, source, slot.view)
                self.fill(slot, cast, self._is_exact(source, cast, slot.view))
            else:
                self._empty(slot)

    def forget(self, name: str) -> None:
        for slot in self.by_name[name]:
            self._empty(slot)

    def fill(self, slot: Slot, value: Any, is_valid: Any = None) -> None:
        builder = self._builder
        if slot.view == types.none:
            value = value.type(None)
        if slot.holds_reference:
            self._context.nrt.incref(builder, slot.view, value)
        old = builder.load(slot.value) if slot.holds_reference else None
        builder.store(value, slot.value)
        address = builder.bitcast(slot.value, _POINTER)
        builder.store(address if is_valid is None else builder.select(is_valid, address, _POINTER(None)), slot.pointer)
        self._release(slot, old)

    def read(self, slot: Slot) -> tuple[Any, Any]:
        """Its value, and whether that is the name's."""
        builder = self._builder
        return builder.load(slot.value), cgutils.is_not_null(builder, builder.load(slot.pointer))

    @contextmanager
    def releasing_on_return(self) -> Iterator[None]:
        """Inside, the builder is in a block through which the function returns, raises and yields."""
        builder = self._builder
        returning = [block for block in builder.function.blocks if isinstance(block.terminator, ir.Ret)]
        leave = builder.append_basic_block("release_names")
        builder.position_at_end(leave)
        status = builder.phi(builder.function.return_value.type) if returning else None
        yield
        for slot in (slot for slots in self.by_name.values() for slot in slots if slot.holds_reference):
            self._empty(slot)
        if status is None:
            builder.unreachable()
            return
        builder.ret(status)
        for block in returning:
            status.add_incoming(block.terminator.return_value, block)
            block.terminator = block.instructions[-1] = ir.Branch(block, "br", [leave])

    def _empty(self, slot: Slot) -> None:
        builder = self._builder
        builder.store(_POINTER(None), slot.pointer)
        if slot.holds_reference:
            old = builder.load(slot.value)
            builder.store(old.type(None), slot.value)
            self._release(slot, old)

    def _release(self, slot: Slot, old: Any) -> None:
        if slot.holds_reference:
            with Metadata.suspended(self._builder):
                self._context.nrt.decref(self._builder, slot.view, old)

    def _is_exact(self, source: Any, cast: Any, view: Any) -> Any:
        """A large integer loses digits as a float. Returns None where no value can."""
        if not isinstance(source, types.Integer) or not isinstance(view, types.Float | types.Complex):
            return None
        real = self._builder.extract_value(cast, 0) if isinstance(view, types.Complex) else cast
        limit = 2.0 ** (53 if isinstance(real.type, ir.DoubleType) else 24)
        below, above = (self._builder.fcmp_ordered(op, real, real.type(it)) for op, it in (("<", limit), (">", -limit)))
        return self._builder.and_(below, above)
