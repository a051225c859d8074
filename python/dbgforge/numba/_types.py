"""Numba's types as dbgforge's. Names and fields are those that Numba's pretty printers look for."""

from typing import Any

from llvmlite import ir
from numba.core import types

from dbgforge import VOID, Builder, Member

# By data layout and type, the size and alignment. Asking LLVM takes parsing a module.
_scalar_extents: dict[tuple[str, str], tuple[int, int]] = {}
_SCALARS = (ir.IntType, ir.HalfType, ir.FloatType, ir.DoubleType)


def _is_structure(lltype: Any) -> bool:
    return isinstance(lltype, ir.BaseStructType) and lltype.elements is not None


def _is_sized(lltype: Any) -> bool:
    """A deferred type has no body until it is used, and LLVM aborts if asked for its size."""
    if isinstance(lltype, ir.BaseStructType):
        return lltype.elements is not None and all(map(_is_sized, lltype.elements))
    return not isinstance(lltype, ir.ArrayType) or _is_sized(lltype.element)


def _item_types(fe_type: Any) -> dict[str, Any]:
    if isinstance(fe_type, types.DictType):
        return {"key_type": fe_type.key_type, "value_type": fe_type.value_type}
    if isinstance(fe_type, types.ListType | types.List):
        return {"item_type": fe_type.dtype}
    return {}


class Types:
    def __init__(self, builder: Builder, context: Any) -> None:
        self._builder, self._context = builder, context
        self._layout = str(context.target_data)
        self._known: dict[tuple[Any, str], int] = {}
        self._eithers: dict[tuple[Any, ...], int] = {}
        # Structures that only pointers have led to so far. One may hold, by value, the structure that points to it.
        self._undefined: dict[int, tuple[Any, Any]] = {}

    def of(self, fe_type: Any, lltype: Any) -> int:
        """A Numba type, or None, as LLVM's lltype holds it: in a variable, or in memory."""
        ty = self._complete(fe_type, lltype)
        while self._undefined:
            self._define(next(iter(self._undefined)))
        return ty

    def either(self, choices: tuple[tuple[int, Any, Any], ...]) -> int:
        """A row of pointers. Each choice is a place in the row, a Numba type and LLVM's."""
        if choices in self._eithers:
            return self._eithers[choices]
        builder, size = self._builder, self.size_of(ir.IntType(8).as_pointer())
        members = [
            Member(f"as_{index}", builder.pointer(self.of(fe_type, lltype)), index * size)
            for index, fe_type, lltype in choices
        ]
        ty = self._eithers[choices] = builder.declare(
            f"either({', '.join(str(fe_type) for _, fe_type, _ in sorted(choices))})"
        )
        builder.define(ty, members, len(members) * size)
        return ty

    def size_of(self, lltype: Any) -> int:
        return self._extent(lltype)[0]

    def _extent(self, lltype: Any) -> tuple[int, int]:
        if _is_structure(lltype):
            return self._place(lltype)[1:]
        if isinstance(lltype, ir.ArrayType):
            size, alignment = self._extent(lltype.element)
            return size * lltype.count, alignment
        scalar = ir.IntType(8).as_pointer() if isinstance(lltype, ir.PointerType) else lltype
        key = (self._layout, str(scalar))
        if key not in _scalar_extents:
            _scalar_extents[key] = (self._context.get_abi_sizeof(scalar), self._context.get_abi_alignment(scalar))
        return _scalar_extents[key]

    def _place(self, structure: Any) -> tuple[list[int], int, int]:
        """Its elements' offsets, its size and its alignment."""
        offsets, end, widest = [], 0, 1
        for element in structure.elements:
            size, alignment = self._extent(element)
            alignment = 1 if structure.packed else alignment
            offsets.append(end + -end % alignment)
            end, widest = offsets[-1] + size, max(widest, alignment)
        return offsets, end + -end % widest, widest

    def _complete(self, fe_type: Any, lltype: Any) -> int:
        ty = self._mention(fe_type, lltype)
        if ty in self._undefined:
            self._define(ty)
        return ty

    def _mention(self, fe_type: Any, lltype: Any) -> int:
        key = (fe_type, str(lltype))
        if key not in self._known:
            self._known[key] = self._describe(fe_type, lltype)
        return self._known[key]

    def _describe(self, fe_type: Any, lltype: Any) -> int:
        builder = self._builder
        if isinstance(fe_type, types.EnumMember):
            return builder.typedef(str(fe_type), self._complete(fe_type.dtype, lltype))
        if fe_type == types.none and isinstance(lltype, ir.PointerType):
            return builder.enumeration(
                "none", builder.primitive("uintp", "unsigned", self.size_of(lltype)), [("None", 0)]
            )
        if isinstance(lltype, ir.PointerType):
            return self._pointer(fe_type, getattr(lltype, "pointee", None))
        if _is_structure(lltype) or isinstance(fe_type, types.BaseNamedTuple | types.Record):
            ty = builder.declare(f"{'Anonymous struct' if fe_type is None else fe_type} ({lltype})")
            self._undefined[ty] = (fe_type, lltype)
            return ty
        if isinstance(lltype, ir.ArrayType):
            return self._array(fe_type, lltype)
        if isinstance(lltype, _SCALARS):
            return self._scalar(fe_type, lltype)
        return builder.array(builder.primitive("byte", "unsigned_character", 1), self._extent(lltype)[0])

    def _scalar(self, fe_type: Any, lltype: Any) -> int:
        if isinstance(fe_type, types.Float) or not isinstance(lltype, ir.IntType):
            encoding = "float"
        elif isinstance(fe_type, types.Boolean) or lltype.width == 1:
            encoding = "boolean"
        elif isinstance(fe_type, types.NPDatetime | types.NPTimedelta) or getattr(fe_type, "signed", False):
            encoding = "signed"
        else:
            encoding = "unsigned"
        return self._builder.primitive(str(lltype if fe_type is None else fe_type), encoding, self._extent(lltype)[0])

    def _pointer(self, fe_type: Any, pointee: Any) -> int:
        if not (_is_structure(pointee) or isinstance(pointee, (ir.ArrayType, ir.PointerType, *_SCALARS))):
            return self._builder.pointer(VOID)
        if isinstance(fe_type, types.Record):
            return self._builder.reference(self._mention(fe_type, pointee))
        target = fe_type.dtype if isinstance(fe_type, types.CPointer) else None
        return self._builder.pointer(self._mention(target, pointee))

    def _array(self, fe_type: Any, lltype: Any) -> int:
        builder = self._builder
        if isinstance(fe_type, types.UnicodeCharSeq):
            element = builder.primitive("char32_t", "unicode", self._extent(lltype.element)[0])
        elif isinstance(fe_type, types.CharSeq):
            element = builder.primitive("char", "signed_character", 1)
        else:
            element = self._complete(fe_type.dtype if isinstance(fe_type, types.UniTuple) else None, lltype.element)
        array = builder.array(element, lltype.count)
        return builder.typedef(f"{fe_type} ({lltype})", array) if isinstance(fe_type, types.UniTuple) else array

    def _in_record(self, fe_type: Any) -> int:
        if not isinstance(fe_type, types.NestedArray):
            return self._complete(fe_type, self._context.get_data_type(fe_type))
        ty = self._in_record(fe_type.dtype)
        for length in reversed(fe_type.shape):
            ty = self._builder.array(ty, length)
        return ty

    def _fields(self, fe_type: Any, count: int) -> list[tuple[str, Any]]:
        if isinstance(fe_type, types.BaseNamedTuple):
            return list(zip(fe_type.fields, fe_type.types, strict=True))
        if isinstance(fe_type, types.DeferredType):
            return [("value", fe_type.get())]
        model = None if fe_type is None else self._context.data_model_manager[fe_type]
        names, members = getattr(model, "_fields", ()), getattr(model, "_members", ())
        if len(names) == len(members) == count:
            return list(zip(names, members, strict=True))
        return [(f"<field {index}>", None) for index in range(count)]

    def _define(self, ty: int) -> None:
        fe_type, lltype = self._undefined.pop(ty)
        if isinstance(fe_type, types.Record):
            members = [
                Member(name, self._in_record(field.type), field.offset) for name, field in fe_type.fields.items()
            ]
            return self._builder.define(ty, members, fe_type.size)
        if not _is_sized(lltype):
            return
        is_uniform = isinstance(lltype, ir.ArrayType)
        structure = ir.LiteralStructType([lltype.element] * lltype.count) if is_uniform else lltype
        offsets, size, _ = self._place(structure)
        placed = zip(self._fields(fe_type, len(offsets)), structure.elements, offsets, strict=True)
        members = [Member(name, self._complete(member, element), offset) for (name, member), element, offset in placed]
        # Numba's containers point to their items through untyped pointers. The printers take the types from these.
        for name, item in _item_types(fe_type).items():
            marker = self._builder.array(self._complete(item, self._context.get_data_type(item)), 0)
            members.append(Member(name, marker, 0))
        self._builder.define(ty, members, size)
