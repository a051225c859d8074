"""What Numba's passes remove from a function before it is lowered."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from numba.core import ir, ir_utils

from dbgforge.numba._bytecode import names_read
from dbgforge.numba._views import is_mutable


@dataclass
class Removals:
    # By name and line, the assignments in branches that are never taken for these argument types.
    pruned: Counter[tuple[str, int]] = field(default_factory=Counter)
    # The lines of stores, as in `a[0] = 1` and `a += 1`, that the code does not make, since nothing reads them.
    item_stores: set[int] = field(default_factory=set)


_removals: WeakKeyDictionary[Any, Removals] = WeakKeyDictionary()


def of(func_ir: Any) -> Removals:
    return _removals.setdefault(func_ir.func_id, Removals())


def is_parallel_loop(func_ir: Any) -> bool:
    return bool(func_ir.func_id.func_name.startswith("__numba_parfor_gufunc"))


def python_name(variable: str) -> str:
    """Numba gives each assignment to x a variable of its own: x, x.1, x.2."""
    return variable.partition(".")[0]


def is_copy(statement: Any) -> bool:
    """Whether it only carries a name's value, or its lack of one, to a place where paths meet."""
    if not isinstance(statement, ir.Assign):
        return False
    value = statement.value
    if isinstance(value, ir.Var):
        name = python_name(value.name)
        return name == python_name(statement.target.name) and not name.startswith("$")
    return isinstance(value, ir.Expr) and value.op in ("phi", "null")


def _assignments(func_ir: Any) -> Counter[tuple[str, int]]:
    statements = (it for block in func_ir.blocks.values() for it in block.find_insts(ir.Assign))
    return Counter((python_name(it.target.name), it.loc.line) for it in statements if not is_copy(it))


@contextmanager
def noting_pruned_assignments(func_ir: Any) -> Iterator[None]:
    before = _assignments(func_ir)
    yield
    of(func_ir).pruned += before - _assignments(func_ir)


@contextmanager
def noting_item_stores(func_ir: Any, block: Any, typemap: Any) -> Iterator[None]:
    def is_store(statement: Any) -> bool:
        if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
            value = statement.value
            return value.op == "inplace_binop" and (typemap is None or is_mutable(typemap[value.lhs.name]))
        return isinstance(statement, ir.SetItem | ir.StaticSetItem)

    stores = list(filter(is_store, block.body))
    yield
    kept = {id(statement) for statement in block.body}
    of(func_ir).item_stores.update(store.loc.line for store in stores if id(store) not in kept)


def copies_to_keep(func_ir: Any, block: Any) -> set[str]:
    """Where Numba replaces the uses of `a = b` by b, it would remove the assignment. To keep one computes nothing."""
    kept, read = set(), names_read(func_ir.func_id.code)
    for statement in block.find_insts(ir.Assign):
        is_plain = isinstance(statement.value, ir.Var | ir.Const) and not is_copy(statement)
        name = python_name(statement.target.name)
        if is_plain and (name in read or (is_parallel_loop(func_ir) and name.isidentifier())):
            # A closure or a comprehension's list must go when Numba has inlined it.
            value = statement.value
            source = ir_utils.guard(ir_utils.get_definition, func_ir, value) if isinstance(value, ir.Var) else value
            if getattr(source, "op", None) not in ("make_function", "build_list"):
                kept.add(statement.target.name)
    return kept
