"""Numba's lowering, with the stores that keep each Python name's value where a debugger finds it."""

from collections.abc import Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any

from numba.core import cgutils, ir, lowering, types
from numba.parfors import parfor_lowering
from numba.parfors.parfor import Parfor

from dbgforge.numba import _object, _statements, _views
from dbgforge.numba._plan import ParallelLoop, Plan, is_argument, is_yield
from dbgforge.numba._removals import is_copy, is_parallel_loop, python_name
from dbgforge.numba._scopes import Scopes
from dbgforge.numba._slots import Slot, Slots, holds_reference

# Numba compiles the body of a parallel loop while it lowers the function around it.
_enclosing: ContextVar[tuple[ParallelLoop, str]] = ContextVar("enclosing")
_PLAN = "dbgforge_plan"


def shows_variables(flags: Any) -> bool:
    return flags is not None and bool(flags.debuginfo) and not flags.dbg_directives_only


def _all_views(plan: Plan) -> dict[str, list[Any]]:
    views = {name: dict.fromkeys(sources) for name, sources in plan.sources().items()}
    for at_line in plan.views_at.values():
        for name, view in at_line.items():
            if view is not _views.EITHER:
                views[name][view] = None
    return {name: list(own) for name, own in views.items()}


def _is_kept_by_generator(context: Any, view: Any) -> bool:
    """A generator that is dropped releases no reference that its state holds."""
    return not holds_reference(context, view) and not _views.is_borrowed(view)


def prepare(state: Any) -> None:
    """Plans a function that is about to be lowered. A generator's state grows, to keep names across a yield."""
    func_ir = state.func_ir
    loop = _enclosing.get()[0] if is_parallel_loop(func_ir) else None
    plan = state.metadata[_PLAN] = Plan(func_ir, state.typemap, state.typingctx, loop)
    if func_ir.generator_info:
        old = state.return_type
        kept = [it for own in _all_views(plan).values() for it in own if _is_kept_by_generator(state.targetctx, it)]
        state_types = [*old.state_types, *(ty for view in kept for ty in (view, types.boolean))]
        state.return_type = types.Generator(old.gen_func, old.yield_type, old.arg_types, state_types, old.has_finalizer)


class Lower(lowering.Lower):  # type: ignore[misc]
    def __init__(self, context: Any, library: Any, fndesc: Any, func_ir: Any, metadata: Any = None) -> None:
        self._plan: Plan | None = metadata.pop(_PLAN, None) if metadata else None
        self._slots: Slots | None = None
        self._inlined_line: int | None = None
        if self._plan and self._plan.loop:
            func_ir.loc = self._plan.loop.loc
        super().__init__(context, library, fndesc, func_ir, metadata=metadata)

    def _compute_def_location(self) -> Any:
        loop = self._plan and self._plan.loop
        if not loop:
            return super()._compute_def_location()
        return loop.loc if loop.is_prange else loop.loc.with_lineno(0)

    def pre_lower(self) -> None:
        if self._plan and self._plan.loop:
            self.debuginfo.function_name = f"{_enclosing.get()[1]}.parallel_loop"
        super().pre_lower()
        # The function that only makes a generator has no blocks.
        if not self._plan or not self.blkmap:
            return
        self.debuginfo.takes_locations = False
        _object.mark(self.module)
        # LLVM ends the prologue at the first instruction that has a line, and from this column the flag is removed.
        heading = (self.debuginfo.file, self.defn_loc.line, _statements.INSIDE_LINE)
        self.debuginfo.metadata.set_location(self.builder, self.debuginfo.body, heading)
        self._slots = Slots(self.context, self.builder, _all_views(self._plan))
        parameters = [] if self._plan.loop else list(self.func_ir.arg_names)
        self._scopes = Scopes(self.debuginfo, self.builder, self._slots, parameters, self.defn_loc.line)
        self._scopes.declare_all(self._plan.views_at, self._plan.copy_counts)
        if self.generator_info:
            self._not_kept = [
                name
                for name, own in self._slots.by_name.items()
                if not all(_is_kept_by_generator(self.context, slot.view) for slot in own)
            ]
            for slot, value, is_valid in self._in_generator_state(self._slots):
                unpack = partial(self.context.unpack_value, self.builder)
                self._slots.fill(slot, unpack(slot.view, value), unpack(types.boolean, is_valid))
            # It may go on at any of its lines.
            self._begin_line(self.debuginfo.body, self.defn_loc.line, _statements.BEGINS_BODY)

    def post_lower(self) -> None:
        if self._slots:
            self.builder.debug_metadata = None
            with self._slots.releasing_on_return():
                for slot, *fields in self._in_generator_state(self._slots) if self.generator_info else ():
                    for ty, value, field in zip(
                        (slot.view, types.boolean), self._slots.read(slot), fields, strict=True
                    ):
                        self.context.pack_value(self.builder, ty, value, field)
        super().post_lower()

    def _in_generator_state(self, slots: Slots) -> Iterator[tuple[Slot, Any, Any]]:
        """Each slot that is kept across a yield, with the fields for its value and for whether that is valid."""
        kept = [it for own in slots.by_name.values() for it in own if _is_kept_by_generator(self.context, it.view)]
        field = partial(cgutils.gep_inbounds, self.builder, self.genlower.gen_state_ptr, 0)
        first = len(self.gentype.state_types) - 2 * len(kept)
        return ((slot, field(first + 2 * index), field(first + 2 * index + 1)) for index, slot in enumerate(kept))

    def lower_inst(self, inst: Any) -> None:
        plan, slots = self._plan, self._slots
        # The lowering of a parallel loop makes statements of its own.
        if not plan or not slots or id(inst) not in plan.lines:
            super().lower_inst(inst)
            return
        self._locate(plan, slots, inst)
        if isinstance(inst, Parfor):
            token = _enclosing.set((plan.parallel_loop(inst), self.fndesc.qualname))
            try:
                super().lower_inst(inst)
            finally:
                _enclosing.reset(token)
        elif is_yield(inst):
            super().lower_inst(inst)
            self._resume(plan, slots, inst)
        else:
            if isinstance(inst, ir.Del):
                self._forget_borrowed(plan, slots, inst.value)
            super().lower_inst(inst)
        for name, variable in plan.assignments(inst).items():
            slots.assign(name, self.loadvar(variable), self.typeof(variable), plan.view_of(variable))

    def _begin_line(self, scope: int, line: int, column: int) -> None:
        self.debuginfo.metadata.set_location(self.builder, scope, (self.debuginfo.file, line, column))
        _statements.begin_line(self.builder)
        if column == _statements.BEGINS_BODY:
            # Without optimisation, blocks keep their order. Those that lead here must come before all lines.
            self.function.blocks.sort(key=lambda block: not block.instructions)

    def _locate(self, plan: Plan, slots: Slots, inst: Any) -> None:
        info, (line, begins) = self.debuginfo, plan.lines[id(inst)]
        scope, at = self._scopes.of_line.get((line, 0), info.body), (info.file, line, _statements.INSIDE_LINE)
        if is_argument(inst):
            self.builder.debug_metadata = None
            return
        if begins:
            for name in sorted(plan.stale.get(line, set()) & slots.by_name.keys()):
                slots.forget(name)
            is_first = id(inst) == next(iter(plan.copies)) and not self.generator_info
            column = _statements.BEGINS_BODY if is_first else _statements.BEGINS_LINE
            self._begin_line(self._scopes.of_line[line, plan.copies[id(inst)]], line, column)
            self._inlined_line = None
        elif line != 0 and not plan.is_own(inst.loc) and not isinstance(inst, ir.Del) and inst.loc.filename:
            scope, file = self._scopes.inlined(scope, inst.loc, line if line in plan.bytecode.call_lines else 0)
            at = (file, max(inst.loc.line, 0), _statements.INSIDE_LINE if file == info.file else 1)
            # Numba's own inlined code is left to the optimiser.
            if file == info.file and inst.loc.line != self._inlined_line and not is_copy(inst):
                self._begin_line(scope, at[1], _statements.BEGINS_LINE)
                self._inlined_line = inst.loc.line
        info.metadata.set_location(self.builder, scope, at)

    def _forget_borrowed(self, plan: Plan, slots: Slots, variable: str) -> None:
        """Past its last use, the array that a record is part of may be freed. The caller keeps an argument's."""
        name, ty = python_name(variable), self.typeof(variable)
        is_borrowed = _views.is_borrowed(ty) or (plan.has_nested_arrays and _views.is_mutable(ty))
        if is_borrowed and name in slots.by_name and not plan.is_only_argument(name):
            slots.forget(name)

    def _resume(self, plan: Plan, slots: Slots, inst: Any) -> None:
        """A name that the generator's state lacks comes back if Numba has kept its value."""
        live = self.generator_info.yield_points[inst.value.index].live_vars
        for name in self._not_kept:
            variables = sorted(plan.variables_with(name, inst) & live)
            if variables:
                variable = variables[0]
                slots.assign(name, self.loadvar(variable), self.typeof(variable), plan.view_of(variable))
            elif plan.is_only_argument(name) and not isinstance(self.typeof(f"arg.{name}"), types.Omitted):
                ty = self.typeof(f"arg.{name}")
                value = self.fnargs[self.func_ir.arg_names.index(name)]
                slots.assign(name, value, ty, _views.view_of(self.context.typing_context, ty))


class ParforLower(Lower, parfor_lowering.ParforLower):  # type: ignore[misc]
    pass
