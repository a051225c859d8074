"""Right values in gdb for code that Numba compiles with debug=True."""

import warnings
from typing import Any

import numba
from numba.core.cpu import CPUContext

from dbgforge.numba._builder import DIBuilder

__all__ = ["install", "uninstall"]

_TESTED = "0.68"
# What CPUContext had of its own. Usually it inherits the attribute.
_replaced: list[Any] = []


def install() -> None:
    """Has functions that are compiled for the CPU from now on described by dbgforge."""
    if CPUContext.DIBuilder is DIBuilder:
        return
    if not numba.__version__.startswith(f"{_TESTED}."):
        warnings.warn(f"dbgforge is tested with Numba {_TESTED}, and this is {numba.__version__}", stacklevel=2)
    _replaced[:] = [CPUContext.DIBuilder] if "DIBuilder" in vars(CPUContext) else []
    CPUContext.DIBuilder = DIBuilder


def uninstall() -> None:
    """Restores the builder that install() replaced."""
    if CPUContext.DIBuilder is not DIBuilder:
        return
    if _replaced:
        CPUContext.DIBuilder = _replaced.pop()
    else:
        del CPUContext.DIBuilder
