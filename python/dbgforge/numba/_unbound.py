"""Makes a name that has no value show as optimised out.

A name's location is read from a pointer, which is null while it has no value. DWARF can test for that, but LLVM's
expressions have no branch. So the expression ends in operations that do nothing, and these are replaced in the object.
"""

import re

_SIGNATURE = 0x6_DB6F_09E5
_SIZE_BITS = 28

_DW_OP_CONSTU, _DW_OP_DUP, _DW_OP_DROP, _DW_OP_XOR = b"\x10", b"\x12", b"\x13", b"\x27"
_DW_OP_BRA, _DW_OP_PIECE, _DW_OP_NOP = b"\x28", b"\x93", b"\x96"

# The first four bytes of the constant's ULEB128 are the size, and the other five the signature.
_SIGNATURE_BYTES = bytes((_SIGNATURE >> 7 * index) & 0x7F | (0x80 if index < 4 else 0) for index in range(5))
_PLACEHOLDER = re.compile(
    b"(" + _DW_OP_CONSTU + b"([\x80-\xff]{4})" + re.escape(_SIGNATURE_BYTES + _DW_OP_XOR) + rb")\1"
)


def placeholder(size: int) -> str:
    """The operations that follow the pointer to a value of this size."""
    return ", ".join([f"DW_OP_constu, {_SIGNATURE << _SIZE_BITS | size}, DW_OP_xor"] * 2)


def _test_for_null(found: re.Match[bytes]) -> bytes:
    # A piece without a location is optimised out.
    absent = _DW_OP_DROP + _DW_OP_PIECE + found[2] + b"\0"
    operations = _DW_OP_DUP + _DW_OP_BRA + len(absent).to_bytes(2, "little") + absent
    return operations.rjust(len(found[0]), _DW_OP_NOP)


def with_tests_for_null(compiled: bytes) -> bytes:
    return _PLACEHOLDER.sub(_test_for_null, compiled)
