"""The types under which a debugger is shown Numba's values."""

from typing import Any

from numba.core import types


def view_of(typing_context: Any, ty: Any) -> Any:
    """A literal has a type of its own in Numba, and often no value. Returns None if there is nothing to show."""
    if isinstance(ty, types.Omitted):
        return None
    plain = types.unliteral(ty)
    if isinstance(plain, types.Poison) or typing_context.can_convert(ty, plain) is None:
        plain = ty
    if isinstance(plain, types.Dummy | types.Literal | types.Generator) and not isinstance(
        plain, types.NoneType | types.RawPointer | types.EnumMember | types.LiteralList | types.LiteralStrKeyDict
    ):
        return None
    return plain


def keeps_value(source: Any, view: Any) -> bool:
    """Whether a cast gives a value that Python calls equal. A 64-bit integer must also be small enough."""
    if source == view:
        return True
    if isinstance(view, types.Optional):
        return source == types.none or source == view.type
    if isinstance(source, types.Array) and isinstance(view, types.Array):
        return bool(source.dtype == view.dtype and source.ndim == view.ndim)
    return isinstance(source, types.Number | types.Boolean) and isinstance(view, types.Number)


def common_view(typing_context: Any, sources: frozenset[Any]) -> Any:
    """The view for a name that holds one of these, by the path taken. Returns None if they have none."""
    if len(sources) == 1:
        return next(iter(sources))
    return typing_context.unify_types(*sorted(sources, key=str))


def is_borrowed(ty: Any) -> bool:
    """A record points into an array, and does not keep that alive."""
    if isinstance(ty, types.Optional):
        return is_borrowed(ty.type)
    if isinstance(ty, types.BaseTuple):
        return any(map(is_borrowed, ty))
    return isinstance(ty, types.Record | types.NestedArray)


def is_mutable(ty: Any) -> bool:
    if isinstance(ty, types.Optional):
        return is_mutable(ty.type)
    if isinstance(ty, types.BaseTuple):
        return any(map(is_mutable, ty))
    return not isinstance(ty, types.Number | types.Boolean | types.UnicodeType | types.NoneType)
