"""The types under which a debugger is shown Numba's values."""

from typing import Any

from numba.core import types
from numba.core.typeconv import Conversion

_NUMBERS = types.Number | types.Boolean
# The view of a name whose types have no common one. It has the pointers to all the name's slots.
EITHER = "either"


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


def keeps_value(typing_context: Any, source: Any, view: Any) -> bool:
    """Whether a cast gives a value that Python calls equal. A 64-bit integer must also be small enough."""
    if source == view:
        return True
    if isinstance(view, types.Optional):
        return source in (types.none, view.type)
    is_alike = any(isinstance(source, kind) and isinstance(view, kind) for kind in (types.Array, _NUMBERS))
    return is_alike and typing_context.can_convert(source, view) in (Conversion.promote, Conversion.safe)


def common_view(typing_context: Any, sources: frozenset[Any]) -> Any:
    """The view for a name that holds one of these, by the path taken."""
    if len(sources) == 1:
        return next(iter(sources))
    view = typing_context.unify_types(*sorted(sources, key=str))
    has_all = view is not None and all(keeps_value(typing_context, source, view) for source in sources)
    return view if has_all else EITHER


def width(view: Any) -> int:
    """A value that is also kept under a wider view has its own type in the narrowest."""
    kinds = (types.Boolean, types.Integer, types.Float, types.Complex, types.Type)
    return len(kinds) if isinstance(view, types.Optional) else [isinstance(view, it) for it in kinds].index(True)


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
