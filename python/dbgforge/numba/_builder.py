"""The class that Numba's lowering calls."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import config

from dbgforge import Builder
from dbgforge.llvmlite import Metadata
from dbgforge.numba._types import Types
from dbgforge.numba._versions import Version, follow_versions

# A function returns one of these, and stores its result through a hidden pointer.
_STATUSES = [("returned", 0), ("returned_none", -2), ("stopped_iteration", -3), ("raised_in_python", -1), ("raised", 1)]


class DIBuilder:
    def __init__(self, module: Any, filepath: str, cgctx: Any, directives_only: bool) -> None:
        path = os.fsencode(os.path.abspath(filepath)).decode(errors="replace")
        self._context = cgctx
        self._has_variables = not directives_only
        # Every offset is given outright, so of the target only the size of a pointer counts.
        self._builder = Builder("x64" if sys.maxsize > 1 << 32 else "x86", "system_v")
        self._builder.unit(path, os.path.dirname(path), "clang (Numba)", "cpp")
        self._file = self._builder.file(path)
        self._types = Types(self._builder, cgctx)
        emission = "directives" if directives_only else "full"
        self._metadata = Metadata(module, self._builder, emission=emission, format="dwarf4", optimized=config.OPT != 0)
        self._function: Any = None
        self._scope = 0
        self._versions: list[Version] = []

    def initialize(self) -> None:
        pass

    def mark_subprogram(
        self, function: Any, qualname: str, argnames: Sequence[str], argtypes: Sequence[Any], line: int
    ) -> None:
        builder = self._builder
        status = builder.enumeration("numba_status", builder.primitive("int32", "signed", 4), _STATUSES)
        parameters = [self._types.of(ty, self._context.get_value_type(ty)) for ty in argtypes]
        signature = builder.signature(status, parameters)
        subprogram = builder.subprogram(qualname, signature, (self._file, line, 0), linkage_name=function.name)
        self._function, self._versions = function, []
        self._scope = self._metadata.begin_function(function, subprogram)

    def mark_location(self, builder: Any, line: int) -> None:
        self._metadata.set_location(builder, self._scope, (self._file, max(line, 0), 1))

    def mark_variable(
        self,
        builder: Any,
        allocavalue: Any,
        name: str,
        lltype: Any,
        size: int,
        line: int,
        datamodel: Any = None,
        argidx: int | None = None,
    ) -> None:
        if not self._has_variables or builder.function is not self._function:
            return
        ty, at = self._types.of(getattr(datamodel, "fe_type", None), lltype), (self._file, max(line, 0), 1)
        # To gdb, a dot selects a member.
        writer, spelled = self._metadata.writer, name.replace(".", "$")
        if argidx is None:
            variable = writer.local(self._scope, spelled, ty, at)
        else:
            variable = writer.parameter(self._scope, spelled, ty, at, argidx)
        self._metadata.declare(builder, variable, allocavalue)
        if isinstance(allocavalue, ir.AllocaInstr):
            self._versions.append(Version(name, allocavalue, ty, at))

    def finalize(self) -> None:
        if self._function is not None:
            follow_versions(self._function, self._versions, self._metadata, self._scope)
        self._metadata.finish()
