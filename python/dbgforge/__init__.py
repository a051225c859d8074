"""A debug-information toolkit: PDBs from DWARF, a builder for code generators, and LLVM metadata."""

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
    "read_crash",
    "repair_object",
    "write_breakpad",
    "write_dwarf",
    "write_pdb",
]
