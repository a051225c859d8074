"""gdb's printers for Numba's values. gdb runs this file in its own Python, so it imports nothing of ours."""

from collections.abc import Callable, Iterator
from typing import Any

import gdb

_Children = Iterator[tuple[str, Any]]
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
_DELETED = -1


def _word_type() -> Any:
    return gdb.lookup_type("void").pointer()


def _at(address: int, ty: Any) -> Any:
    return gdb.Value(address).cast(ty.pointer()).dereference()


def _word(address: int, index: int) -> int:
    """A field of one of the C structures behind Numba's containers, in which each takes a word."""
    return int(_at(address + index * _word_type().sizeof, _word_type()))


def _aligned(size: int) -> int:
    return int(size + -size % _word_type().sizeof)


class Sequence:
    def __init__(self, items: Callable[[], Iterator[Any]], count: int) -> None:
        self._items, self._count = items, count

    def to_string(self) -> str | None:
        return None if self._count else "{}"

    def children(self) -> _Children:
        return ((f"[{index}]", item) for index, item in enumerate(self._items()))

    def display_hint(self) -> str:
        return "array"


class Plain:
    def __init__(self, shown: Any) -> None:
        self._shown = shown

    def to_string(self) -> Any:
        return self._shown


def _strided(address: int, element: Any, count: int, stride: int) -> Sequence:
    return Sequence(lambda: (_at(address + index * stride, element) for index in range(count)), count)


def _array(value: Any) -> Any:
    element, rank = value["data"].type.target(), value["shape"].type.sizeof // _word_type().sizeof
    address = int(value["data"])
    if rank == 0:
        return Plain(_at(address, element))
    shape, strides = ([int(value[field][axis]) for axis in range(rank)] for field in ("shape", "strides"))
    # A child must be a value, so a row is the array again, with the axes that are already chosen set to -1.
    axis = next(axis for axis in range(rank) if shape[axis] >= 0)
    if axis == rank - 1:
        return _strided(address, element, shape[axis], strides[axis])
    word = _word_type().sizeof
    offsets = {field.name: field.bitpos // 8 for field in value.type.strip_typedefs().fields()}
    words = {offsets["shape"] + word * it: shape[it] if it > axis else -1 for it in range(rank)}
    words |= {offsets["strides"] + word * it: strides[it] for it in range(rank)}

    def row(index: int) -> Any:
        data = bytearray(value.type.sizeof)
        for offset, number in {**words, offsets["data"]: address + index * strides[axis]}.items():
            data[offset : offset + word] = (number % (1 << 8 * word)).to_bytes(word, "little")
        return gdb.Value(data, value.type)

    return Sequence(lambda: map(row, range(shape[axis])), shape[axis])


def _string(value: Any) -> Any:
    kind, length = int(value["kind"]), int(value["length"])
    # A string can be of any size, and gdb cuts only what it formats itself.
    shown = min(length, gdb.parameter("print elements") or length)
    data = bytes(gdb.selected_inferior().read_memory(int(value["data"]), kind * shown)) if shown else b""
    # What the terminal cannot show is escaped.
    charset = gdb.target_charset()
    text = repr(data.decode(_ENCODINGS[kind], "surrogatepass")).encode(charset, "backslashreplace").decode(charset)
    return Plain(text + ("..." if shown < length else ""))


def _optional(value: Any) -> Any:
    if not value["valid"]:
        return Plain("None")
    return _lookup(value["data"]) or Plain(value["data"])


def _either(value: Any) -> Any:
    """The first pointer that is not null leads to the value."""
    pointers = (value[field] for field in value.type.strip_typedefs().fields())
    held = next((pointer.dereference() for pointer in pointers if int(pointer)), None)
    return Plain("<optimized out>") if held is None else _lookup(held) or Plain(held)


def _list(value: Any) -> Any:
    """The fourth word of a meminfo points to the size, the capacity, a flag and the items."""
    element, payload = value["item_type"].type.target(), _word(int(value["meminfo"]), 3)
    flag_end = 2 * _word_type().sizeof + 1
    return _strided(payload + flag_end + -flag_end % element.alignof, element, _word(payload, 0), element.sizeof)


def _typed_list(value: Any) -> Any:
    """NB_List has the size, the size of an item, the capacity, a flag, two methods and the items."""
    header = int(value["data"])
    return _strided(_word(header, 6), value["item_type"].type.target(), _word(header, 0), _word(header, 1))


class Dict:
    """NB_Dict has the count and the table. That has seven numbers, five methods, the indexes and the entries."""

    def __init__(self, value: Any) -> None:
        self._value, self._header = value, int(value["data"])

    def to_string(self) -> str | None:
        return None if _word(self._header, 0) else "{}"

    def children(self) -> _Children:
        table, word = _word(self._header, 1), _word_type().sizeof
        count, key_size, _, entry_size, entries_offset = (_word(table, index) for index in range(2, 7))
        for index in range(count):
            entry = table + 12 * word + entries_offset + index * entry_size
            if _word(entry, 0) != _DELETED % (1 << 8 * word):
                yield "key", _at(entry + word, self._value["key_type"].type.target())
                yield "value", _at(entry + word + _aligned(key_size), self._value["value_type"].type.target())

    def display_hint(self) -> str:
        return "map"


# By how a type's name begins, and a field that it has when dbgforge has described it.
_PRINTERS: list[tuple[tuple[str, ...], str, Callable[[Any], Any]]] = [
    (("array(", "readonly array(", "unaligned array(", "readonly unaligned array("), "strides", _array),
    (("unicode_type ",), "kind", _string),
    (("OptionalType(",), "valid", _optional),
    (("either(",), "as_0", _either),
    (("list(", "reflected list("), "item_type", _list),
    (("ListType[",), "item_type", _typed_list),
    (("DictType[",), "key_type", Dict),
]


def _lookup(value: Any) -> Any:
    ty = value.type.strip_typedefs()
    if ty.name in ("int8", "uint8"):
        return Plain(str(int(value)))
    if ty.code != gdb.TYPE_CODE_STRUCT or not ty.name:
        return None
    for prefixes, field, printer in _PRINTERS:
        if ty.name.startswith(prefixes) and any(it.name == field for it in ty.fields()):
            return printer(value)
    return None


gdb.pretty_printers.append(_lookup)
