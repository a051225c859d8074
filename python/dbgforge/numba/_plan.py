"""Decides, from a function's final IR, where its lines begin and what each name may show there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from numba.core import ir, ir_utils, types
from numba.core.unsafe import eh
from numba.parfors.parfor import Parfor

from dbgforge.numba import _removals, _views
from dbgforge.numba._bytecode import Bytecode
from dbgforge.numba._flow import states_before
from dbgforge.numba._removals import is_copy, python_name

# The file of the loop that Numba writes around the body of a parallel loop.
_SCAFFOLD = "<string>"


@dataclass
class ParallelLoop:
    """What the function that Numba makes of a parallel loop's body needs from the function around it."""

    outer: "Plan"
    loc: Any
    # Otherwise it comes from an operation on whole arrays, and has no lines or names of its own.
    is_prange: bool
    # By the new function's variable, the name whose value it is given.
    inputs: dict[str, str]
    # A thread has only its share of a reduction.
    shared_names: set[str]
    # By name and line, the assignments that are made outside its body.
    assigned_elsewhere: Counter[tuple[str, int]]


@dataclass(frozen=True)
class Held:
    """What is known of a name in front of a statement."""

    # The views of the assignments that reach it.
    views: frozenset[Any] = frozenset()
    # Numba's variables that have its value on every path.
    variables: frozenset[str] = frozenset()


_Names = dict[str, Held]


def is_argument(statement: Any) -> bool:
    return isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Arg)


def is_yield(statement: Any) -> bool:
    return isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Yield)


def _is_bookkeeping(statement: Any) -> bool:
    """Numba's deletions, its copies of Python's stack and its checks for exceptions have any line near them."""
    if isinstance(statement, ir.Branch):
        return bool(statement.cond.name.startswith("$exception_check"))
    if not isinstance(statement, ir.Assign):
        return isinstance(statement, ir.Del | ir.PopBlock)
    name, value = statement.target.name, statement.value
    if isinstance(value, ir.Global):
        return any(value.value is it for it in (eh.mark_try_block, eh.end_try_block, eh.exception_check))
    if isinstance(value, ir.Const) and value.value is None:
        return name.startswith("$") and not name.startswith("$const")
    return bool(
        name.startswith(("$callres_", "$exception_check")) or name.startswith("$phi") and isinstance(value, ir.Var)
    )


def _is_prange(statement: Any) -> bool:
    return isinstance(statement, Parfor) and statement.patterns[0][:2] == ("prange", "user")


def _nested_statements(parfor: Any) -> Iterator[Any]:
    for block in parfor.loop_body.values():
        for statement in block.body:
            yield statement
            if isinstance(statement, Parfor):
                yield from statement.init_block.body
                yield from _nested_statements(statement)


def _join(one: _Names, other: _Names) -> _Names:
    joined = {}
    for name in one | other:
        first, second = one.get(name, Held()), other.get(name, Held())
        joined[name] = (
            first if first is second else Held(first.views | second.views, first.variables & second.variables)
        )
    return joined


class Plan:
    def __init__(self, func_ir: Any, typemap: Any, typing_context: Any, loop: ParallelLoop | None) -> None:
        self._blocks, self._typemap, self._typing_context = func_ir.blocks, typemap, typing_context
        self.loop = loop
        self._arguments = () if loop else func_ir.arg_names
        self.bytecode: Bytecode = loop.outer.bytecode if loop else Bytecode(func_ir.func_id.code)
        self.file: str = loop.outer.file if loop else func_ir.loc.filename
        self._names = set(self.bytecode.names)
        if loop:
            self._names = self._names - loop.shared_names if loop.is_prange else set()
        # A slice of an array inside a record has the type of any array, and keeps nothing alive.
        self.has_nested_arrays = any(isinstance(ty, types.NestedArray) for ty in typemap.values())
        self._statements = [statement for block in self._blocks.values() for statement in block.body]
        self._assignments = {id(it): self._find_assignments(it) for it in self._statements}

        # By statement, the last of the function's own lines to have begun, and whether this statement begins it.
        self.lines: dict[int, tuple[int, bool]] = {}
        # Python's compiler copies some lines, such as a loop's test. By the statement that begins one, its number.
        self.copies: dict[int, int] = {}
        self.copy_counts: Counter[int] = Counter()
        self._find_lines()
        # By line, the view that each name has there.
        self.views_at: dict[int, dict[str, Any]] = {}
        # In front of each yield and parallel loop.
        self._held: dict[int, _Names] = {}
        self._find_views()
        # By line, the names that may have had an assignment in Python that this code does not make.
        self.stale: dict[int, set[str]] = defaultdict(set)
        self._removals = _removals.of(func_ir)
        self._find_stale()

    def assignments(self, statement: Any) -> dict[str, str]:
        """By name, the variable that has its new value after the statement."""
        return self._assignments[id(statement)]

    def view_of(self, variable: str) -> Any:
        return _views.view_of(self._typing_context, self._typemap[variable])

    def sources(self) -> dict[str, list[Any]]:
        """By name, in order, the views of its assignments."""
        sources: dict[str, dict[Any, None]] = defaultdict(dict)
        for assignments in self._assignments.values():
            for name, variable in assignments.items():
                sources[name][self.view_of(variable)] = None
        names = self.bytecode.names if not self.loop or self.loop.is_prange else []
        return {name: [view for view in sources[name] if view is not None] for name in names}

    def variables_with(self, name: str, statement: Any) -> frozenset[str]:
        """The variables that have the name's value in front of a yield or a parallel loop."""
        if name in self.stale.get(statement.loc.line, ()):
            return frozenset()
        return self._held[id(statement)].get(name, Held()).variables

    def is_only_argument(self, name: str) -> bool:
        return name in self._arguments and not self.bytecode.assigns(name)

    def is_own(self, loc: Any) -> bool:
        """Otherwise it is of a function that Numba has inlined."""
        return loc.filename == self.file and loc.line in self.bytecode.lines or self._is_scaffold(loc)

    def parallel_loop(self, parfor: Any) -> ParallelLoop:
        inputs = {}
        for variable in parfor.params:
            if variable in self.variables_with(python_name(variable), parfor):
                inputs[variable] = python_name(variable)
        index_name = self.bytecode.loop_variable(parfor.loc.line)
        if _is_prange(parfor) and index_name:
            inputs[parfor.loop_nests[0].index_variable.name] = index_name
        legal = ir_utils.legalize_names(inputs)
        shared_names = {python_name(variable) for variable in (*parfor.redvars, *parfor.races)}
        renamed = {legal[variable]: name for variable, name in inputs.items()}
        own, parallel = self._present()
        elsewhere = own + parallel - self._sites(_nested_statements(parfor))
        return ParallelLoop(self, parfor.loc, _is_prange(parfor), renamed, shared_names, elsewhere)

    def _is_scaffold(self, loc: Any) -> bool:
        return self.loop is not None and loc.filename == _SCAFFOLD

    def _site_line(self, statement: Any) -> int:
        """The result of an inlined call is assigned on the line of the callee's `return`."""
        is_result = isinstance(statement, ir.Assign) and not self.is_own(statement.loc)
        if is_result and self.is_own(statement.target.loc) and statement.target.loc.line in self.bytecode.call_lines:
            return int(statement.target.loc.line)
        return int(statement.loc.line)

    def _find_assignments(self, statement: Any) -> dict[str, str]:
        found: dict[str, str] = {}
        if isinstance(statement, Parfor):
            for inner in statement.init_block.body:
                found |= self._find_assignments(inner)
            found |= {python_name(variable): variable for variable in statement.redvars}
        elif isinstance(statement, ir.Assign) and not is_copy(statement):
            variable = statement.target.name
            if self.loop and self._is_scaffold(statement.loc):
                # Numba may rename x to $x.1.
                legal = python_name(variable[1:]) if variable.startswith("$") else variable
                found[self.loop.inputs.get(legal, "")] = variable
            elif is_argument(statement) or self.bytecode.may_assign(python_name(variable), self._site_line(statement)):
                found[python_name(variable)] = variable
        return {name: variable for name, variable in found.items() if name in self._names}

    def _line_of(self, statement: Any) -> int | None:
        """The line that Python is on, or None for a statement that stands for nothing there."""
        loc = statement.loc
        if _is_bookkeeping(statement) or is_copy(statement) or is_argument(statement) or not self.is_own(loc):
            return None
        if self.loop and (self._is_scaffold(loc) or not self.loop.is_prange):
            return int(self.loop.loc.line)
        return None if loc.line == self.bytecode.heading_line else int(loc.line)

    def _find_lines(self) -> None:
        lines = {id(it): self._line_of(it) for it in self._statements}
        # A jump takes the line of some statement near it, unless it is a `break`, `continue` or `pass`.
        taken = {lines[id(it)] for it in self._statements if not isinstance(it, ir.Jump)}
        for jump in (block.terminator for _, block in sorted(self._blocks.items())):
            if isinstance(jump, ir.Jump):
                line = lines[id(jump)]
                lines[id(jump)] = None if line in taken else line
                taken.add(line)

        def step(last: frozenset[int], statement: Any) -> frozenset[int]:
            line = lines[id(statement)]
            return last if line is None else frozenset([line])

        first = frozenset([self.loop.loc.line if self.loop and not self.loop.is_prange else 0])
        for statement, last in states_before(self._blocks, first, step, frozenset.union):
            line = lines[id(statement)]
            if line is None:
                self.lines[id(statement)] = (
                    max(last) if len(last) == 1 or not self.is_own(statement.loc) else 0,
                    False,
                )
            else:
                self.lines[id(statement)] = (line, last != {line})
                if last != {line}:
                    self.copies[id(statement)] = self.copy_counts[line]
                    self.copy_counts[line] += 1

    def _step(self, names: _Names, statement: Any) -> _Names:
        assignments = self.assignments(statement)
        if assignments:
            return names | {
                name: Held(frozenset([self.view_of(variable)]) - {None}, frozenset([variable]))
                for name, variable in assignments.items()
            }
        if is_copy(statement) and python_name(statement.target.name) in names:
            target, name = statement.target.name, python_name(statement.target.name)
            held = names[name]
            has_value = isinstance(statement.value, ir.Var) and statement.value.name in held.variables
            return names | {
                name: Held(held.views, held.variables | {target} if has_value else held.variables - {target})
            }
        return names

    def _find_views(self) -> None:
        reaching: dict[int, _Names] = {}
        for statement, names in states_before(self._blocks, _Names(), self._step, _join):
            line, begins = self.lines[id(statement)]
            if begins:
                reaching[line] = _join(reaching[line], names) if line in reaching else names
            if isinstance(statement, Parfor) or is_yield(statement):
                self._held[id(statement)] = names
        common: dict[frozenset[Any], Any] = {frozenset(): None}
        for line, names in reaching.items():
            for held in names.values():
                if held.views not in common:
                    common[held.views] = _views.common_view(self._typing_context, held.views)
            views = {name: common[held.views] for name, held in names.items()}
            self.views_at[line] = {name: view for name, view in views.items() if view is not None}

    def _sites(self, statements: Iterable[Any]) -> Counter[tuple[str, int]]:
        return Counter((name, self._site_line(it)) for it in statements for name in self._find_assignments(it))

    def _present(self) -> tuple[Counter[tuple[str, int]], Counter[tuple[str, int]]]:
        """By name and line, the assignments that this code makes, and those that only its parallel loops make."""
        own: Counter[tuple[str, int]] = self._removals.pruned.copy()
        parallel: Counter[tuple[str, int]] = Counter()
        for statement in self._statements:
            results = self.assignments(statement)
            if isinstance(statement, Parfor):
                for inner in (*statement.init_block.body, *_nested_statements(statement)):
                    for name in self._find_assignments(inner):
                        (own if name in results else parallel)[name, self._site_line(inner)] += 1
            elif not is_argument(statement) and not self._is_scaffold(statement.loc):
                own.update((name, self._site_line(statement)) for name in results)
            if _is_prange(statement):
                parallel[self.bytecode.loop_variable(statement.loc.line) or "", statement.loc.line] += 1
        return own, parallel

    def _find_stale(self) -> None:
        bytecode = self.bytecode
        present, stores = self._present()[0], self._removals.item_stores
        if self.loop:
            present += self.loop.assigned_elsewhere
            stores = stores | self.loop.outer._removals.item_stores
        missing, everywhere = bytecode.missing(present), bytecode.missing_in_closures(present)
        reached = {name: bytecode.lines for name in everywhere}
        for name in {it.name for it in missing} - everywhere:
            reached[name] = bytecode.lines_reached((it.at for it in missing if it.name == name), name)
        if stores:
            lines = (
                bytecode.lines_reached(bytecode.instructions_of(stores)) if stores <= bytecode.lines else bytecode.lines
            )
            for name, views in self.sources().items():
                if any(map(_views.is_mutable, views)):
                    reached[name] = reached.get(name, set()) | lines
        for name, lines in reached.items():
            for line in lines:
                self.stale[line].add(name)
