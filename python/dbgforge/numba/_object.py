"""Edits the DWARF of an object between LLVM's compiling it and loading it, for what LLVM's metadata cannot say."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir

from dbgforge.numba._statements import with_marked_statements
from dbgforge.numba._unbound import with_tests_for_null

_SYMBOL = "dbgforge_has_names"


def mark(module: Any) -> None:
    """Says that the module's object needs the edits, and so does that of each module that it is linked into."""
    if _SYMBOL not in module.globals:
        variable = ir.GlobalVariable(module, ir.IntType(8), _SYMBOL)
        variable.linkage, variable.initializer = "common", ir.IntType(8)(0)


def _edited(compiled: bytes) -> bytes:
    parsed = binding.ObjectFileRef.from_data(compiled)
    for section in parsed.sections():
        if section.name() in (b".debug_line", b"__debug_line"):
            compiled = compiled.replace(section.data(), with_marked_statements(section.data()), 1)
    return with_tests_for_null(compiled)


def load(library: Any, original: Callable[[Any], None]) -> None:
    """Compiles a library in place of LLVM's engine, and hands that the object as if from the cache."""
    module = library._final_module
    if getattr(library, "_compiled_object", None) or not any(it.name == _SYMBOL for it in module.global_variables):
        return original(library)
    compiled = _edited(library.codegen._tm.emit_object(module))
    is_cached = library._object_caching_enabled
    library._object_caching_enabled, library._compiled_object = True, compiled
    original(library)
    library._object_caching_enabled = is_cached
    if is_cached:
        library._compiled, library._compiled_object = True, compiled
