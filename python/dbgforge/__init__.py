"""A debug-information toolkit: PDBs from DWARF, a builder for code generators, and LLVM metadata."""

import sys

from dbgforge._error import Error
from dbgforge._native import (
    Builder,
    DebugInfo,
    LlvmWriter,
    Location,
    Member,
    Model,
    check,
    emit,
    emit_image,
    read_crash,
    repair_object,
    write_breakpad,
    write_dwarf,
    write_pdb,
)

VOID = 0
"""The type of no value, as a result or as what a pointer points to."""
UNKNOWN = 1
"""A type that is not known."""

__all__ = [
    "UNKNOWN",
    "VOID",
    "Builder",
    "DebugInfo",
    "Error",
    "LlvmWriter",
    "Location",
    "Member",
    "Model",
    "check",
    "emit",
    "emit_image",
    "read_crash",
    "repair_object",
    "write_breakpad",
    "write_dwarf",
    "write_pdb",
]

if sys.platform == "win32":
    from dbgforge._native import LoadedImage

    __all__ += ["LoadedImage"]
    if sys.maxsize > 2**32:
        from dbgforge._native import FunctionTable

        __all__ += ["FunctionTable"]
