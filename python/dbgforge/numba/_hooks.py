"""Every part of Numba that install() replaces, and why."""

from collections.abc import Callable
from functools import partialmethod
from importlib.metadata import version
from typing import Any

from numba.core import caching, codegen, cpu, ir_utils, targetconfig, typed_passes, untyped_passes
from numba.parfors import parfor_lowering

from dbgforge.numba import _object, _removals
from dbgforge.numba._builder import DIBuilder
from dbgforge.numba._lowering import Lower, ParforLower, prepare, shows_variables

_VERSION = version("dbgforge")


def _is_debugged() -> bool:
    return shows_variables(targetconfig.ConfigStack.top_or_none())


def _lower(lowering: Any, original: Callable[..., Any], state: Any) -> Any:
    if shows_variables(state.flags) and state.targetctx.DIBuilder is DIBuilder:
        prepare(state)
    return original(lowering, state)


def _prune(pruning: Any, original: Callable[..., Any], state: Any) -> Any:
    if not _is_debugged():
        return original(pruning, state)
    with _removals.noting_pruned_assignments(state.func_ir):
        return original(pruning, state)


def _keep_order(fusing: Any, original: Callable[..., Any], state: Any) -> Any:
    """To fuse parallel loops, Numba reorders the statements around them."""
    options = state.flags.auto_parallel
    fusion = options.fusion
    options.fusion = fusion and not shows_variables(state.flags)
    try:
        return original(fusing, state)
    finally:
        options.fusion = fusion


def _cache_key(cache: Any, original: Callable[..., Any], *arguments: Any) -> Any:
    """Cached code keeps the description that it was compiled with."""
    return (*original(cache, *arguments), "dbgforge", _VERSION)


def _around(owner: Any, name: str, hook: Callable[..., Any]) -> tuple[Any, str, Any]:
    """A method's replacement, which gets the original as its first argument."""
    return owner, name, partialmethod(hook, getattr(owner, name))


def replacements() -> list[tuple[Any, str, Any]]:
    """Each is a class or module, the name of its attribute, and the new value."""
    hoist, remove_dead_block = parfor_lowering.hoist, ir_utils.remove_dead_block

    def keep_in_loop(*arguments: Any) -> Any:
        return ([], []) if _is_debugged() else hoist(*arguments)

    def remove_dead(block: Any, lives: set[str], *arguments: Any) -> Any:
        if not _is_debugged():
            return remove_dead_block(block, lives, *arguments)
        *_, func_ir, typemap = arguments
        with _removals.noting_item_stores(func_ir, block, typemap):
            return remove_dead_block(block, lives | _removals.copies_to_keep(func_ir, block), *arguments)

    return [
        (cpu.CPUContext, "DIBuilder", DIBuilder),
        (typed_passes.NativeLowering, "lowering_class", Lower),
        (typed_passes.NativeParforLowering, "lowering_class", ParforLower),
        _around(typed_passes.BaseNativeLowering, "run_pass", _lower),
        _around(untyped_passes.DeadBranchPrune, "run_pass", _prune),
        (ir_utils, "remove_dead_block", remove_dead),
        _around(typed_passes.ParforFusionPass, "run_pass", _keep_order),
        (parfor_lowering, "hoist", keep_in_loop),
        _around(codegen.JITCodeLibrary, "_finalize_specific", _object.load),
        _around(caching.Cache, "_index_key", _cache_key),
    ]
