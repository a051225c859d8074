"""Right values in gdb for code that Numba compiles with debug=True."""

import warnings
from contextlib import ExitStack
from unittest.mock import patch

import llvmlite.binding
import numba

from dbgforge.numba import _hooks

__all__ = ["install", "uninstall"]

_TESTED = "0.68"
_installed = ExitStack()


def install() -> None:
    """Has functions that are compiled for the CPU from now on described by dbgforge."""
    uninstall()
    if not numba.__version__.startswith(f"{_TESTED}."):
        warnings.warn(f"dbgforge is tested with Numba {_TESTED}, and this is {numba.__version__}", stacklevel=2)
    llvmlite.binding.initialize_native_asmparser()
    for owner, name, replacement in _hooks.replacements():
        _installed.enter_context(patch.object(owner, name, replacement))


def uninstall() -> None:
    """Restores what install() replaced."""
    _installed.close()
