"""Numba's lowering, with the stores that keep each Python name's value where a debugger finds it."""

from contextvars import ContextVar
from typing import Any

from numba.core import cgutils, ir, lowering, types
from numba.parfors import parfor_lowering
from numba.parfors.parfor import Parfor

from dbgforge.numba import _object, _statements, _views
from dbgforge.numba._plan import ParallelLoop, Plan, is_argument, is_yield
from dbgforge.numba._removals import python_name
from dbgforge.numba._scopes import Scopes
from dbgforge.numba._slots import Slots, holds_reference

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
    loop = _enclosing.get()[0] if func_ir.func_id.func_name.startswith("__numba_parfor_gufunc") else None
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
        self._slots = Slots(self.context, self.builder, _all_views(self._plan))
        parameters = [] if self._plan.loop else list(self.func_ir.arg_names)
        has_copies = any(self._plan.copies.values())
        self._scopes = Scopes(self.debuginfo, self.builder, self._slots, parameters, self.defn_loc.line, has_copies)
        self._scope_of = {
            (line, copy): self._scopes.with_views(views, copy)
            for line, views in self._plan.views_at.items()
            for copy in range(self._plan.copy_counts[line])
        }

    def post_lower(self) -> None:
        if self._slots:
            self.builder.debug_metadata = None
            self._slots.release_on_return()
        super().post_lower()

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
            self._lower_yield(plan, slots, inst)
        else:
            if isinstance(inst, ir.Del):
                self._forget_borrowed(slots, inst.value)
            super().lower_inst(inst)
        for name, variable in plan.assignments(inst).items():
            slots.assign(name, self.loadvar(variable), self.typeof(variable), plan.view_of(variable))

    def _locate(self, plan: Plan, slots: Slots, inst: Any) -> None:
        info, (line, begins) = self.debuginfo, plan.lines[id(inst)]
        scope, inside = self._scope_of.get((line, 0), info.body), (info.file, line, _statements.INSIDE_LINE)
        if begins:
            for name in sorted(plan.stale.get(line, ())):
                if name in slots.by_name:
                    slots.forget(name)
            own_scope = self._scope_of[line, plan.copies[id(inst)]]
            info.metadata.set_location(self.builder, own_scope, (info.file, line, _statements.BEGINS_LINE))
            _statements.begin_line(self.builder)
            info.metadata.set_location(self.builder, scope, inside)
        elif is_argument(inst):
            self.builder.debug_metadata = None
        elif line == 0 or plan.is_own(inst.loc) or isinstance(inst, ir.Del) or not inst.loc.filename:
            info.metadata.set_location(self.builder, scope, inside)
        else:
            scope, file = self._scopes.inlined(scope, inst.loc, line)
            info.metadata.set_location(self.builder, scope, (file, max(inst.loc.line, 0), 1))

    def _forget_borrowed(self, slots: Slots, variable: str) -> None:
        """Past its last use, the array that a record is part of may be freed. The caller keeps an argument's."""
        name = python_name(variable)
        if name in slots.by_name and _views.is_borrowed(self.typeof(variable)):
            if not (self._plan and self._plan.is_only_argument(name)):
                slots.forget(name)

    def _lower_yield(self, plan: Plan, slots: Slots, inst: Any) -> None:
        context, builder = self.context, self.builder
        kept = [it for own in slots.by_name.values() for it in own if _is_kept_by_generator(context, it.view)]
        first = len(self.gentype.state_types) - 2 * len(kept)

        def field(index: int) -> Any:
            return cgutils.gep_inbounds(builder, self.genlower.gen_state_ptr, 0, first + index)

        for index, slot in enumerate(kept):
            value, is_valid = slots.read(slot)
            context.pack_value(builder, slot.view, value, field(2 * index))
            context.pack_value(builder, types.boolean, is_valid, field(2 * index + 1))
        super().lower_inst(inst)
        # The other names come back if Numba has kept their values.
        live = self.generator_info.yield_points[inst.value.index].live_vars
        for name, own in slots.by_name.items():
            if all(slot in kept for slot in own):
                continue
            variables = sorted(plan.variables_with(name, inst) & live)
            if variables:
                variable = variables[0]
                slots.assign(name, self.loadvar(variable), self.typeof(variable), plan.view_of(variable))
            elif plan.is_only_argument(name) and not isinstance(self.typeof(f"arg.{name}"), types.Omitted):
                ty = self.typeof(f"arg.{name}")
                value = self.fnargs[self.func_ir.arg_names.index(name)]
                slots.assign(name, value, ty, _views.view_of(context.typing_context, ty))
        for index, slot in enumerate(kept):
            value = context.unpack_value(builder, slot.view, field(2 * index))
            slots.fill(slot, value, context.unpack_value(builder, types.boolean, field(2 * index + 1)))


class ParforLower(Lower, parfor_lowering.ParforLower):  # type: ignore[misc]
    pass
