"""The class that Numba's lowering calls. By itself it describes functions and lines."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from numba.core import config

from dbgforge import Builder
from dbgforge.llvmlite import Metadata
from dbgforge.numba._types import Types

# A function returns one of these, and stores its result through a hidden pointer.
_STATUSES = [("returned", 0), ("returned_none", -2), ("stopped_iteration", -3), ("raised_in_python", -1), ("raised", 1)]


def _absolute(path: str) -> str:
    return os.fsencode(os.path.abspath(path)).decode(errors="replace")


class _Metadata(Metadata):
    def __str__(self) -> str:
        # Object mode never calls `finalize`, and a generator's function grows after it.
        self.finish()
        return super().__str__()


class DIBuilder:
    def __init__(self, module: Any, filepath: str, cgctx: Any, directives_only: bool) -> None:
        path = _absolute(filepath)
        self._context = cgctx
        # Every offset is given outright, so of the target only the size of a pointer counts.
        self._builder = Builder("x64" if sys.maxsize > 1 << 32 else "x86", "system_v")
        self._builder.unit(path, os.path.dirname(path), "clang (Numba)", "cpp")
        self.file = self._builder.file(path)
        self.types = Types(self._builder, cgctx)
        emission = "directives" if directives_only else "full"
        self.metadata = _Metadata(module, self._builder, emission=emission, format="dwarf4", optimized=config.OPT != 0)
        self.body = 0
        # In place of the name that Numba makes up for the body of a parallel loop.
        self.function_name: str | None = None
        # Numba's own lines jump about where paths meet, so our lowering sets them itself.
        self.takes_locations = True

    def initialize(self) -> None:
        pass

    def subprogram(self, name: str, argtypes: Sequence[Any], at: tuple[int, int, int]) -> int:
        """gdb shows the linkage name, so that is not Numba's, with its ABI tags. Without one it adds the types."""
        builder = self._builder
        status = builder.enumeration("numba_status", builder.primitive("int32", "signed", 4), _STATUSES)
        parameters = [self.types.of(ty, self._context.get_value_type(ty)) for ty in argtypes]
        return builder.subprogram(name, builder.signature(status, parameters), at, linkage_name=name)

    def file_named(self, path: str) -> int:
        return self._builder.file(_absolute(path))

    def mark_subprogram(
        self, function: Any, qualname: str, argnames: Sequence[str], argtypes: Sequence[Any], line: int
    ) -> None:
        # To gdb, a dot selects a member.
        name = (self.function_name or qualname).replace(".<locals>", "").replace(".", "::")
        self.body = self.metadata.begin_function(function, self.subprogram(name, argtypes, (self.file, line, 0)))

    def mark_location(self, builder: Any, line: int) -> None:
        if self.takes_locations:
            self.metadata.set_location(builder, self.body, (self.file, max(line, 0), 1))

    def mark_variable(self, *arguments: Any, **named: Any) -> None:
        """Numba's variables are not Python's: it renames them, and clears them after their last use."""

    def finalize(self) -> None:
        pass
