"""Makes a debugger stop only where Python's lines begin.

gdb stops at the lowest address that has a line, and LLVM may put any part of the line there. So each line begins with a
`nop` that has a column of its own, and in the object only the rows with that column keep the flag `is_stmt`.
The first line's has `prologue_end` too.
"""

from typing import Any

from llvmlite import ir

# Their ULEB128 has one byte, like that of the column 1 of other functions.
BEGINS_BODY, BEGINS_LINE, INSIDE_LINE = 125, 126, 127

_DW_LNS_SET_COLUMN, _DW_LNS_NEGATE_STMT, _DW_LNS_FIXED_ADVANCE_PC, _DW_LNS_SET_PROLOGUE_END = 5, 6, 9, 10
_DW_LNE_END_SEQUENCE = 1
# DW_LNS_set_basic_block, which no debugger heeds.
_NOTHING = 7


class _Nop(ir.Instruction):  # type: ignore[misc]
    def __init__(self, block: Any) -> None:
        super().__init__(block, ir.VoidType(), "nop", ())

    def descr(self, buf: list[str]) -> None:
        # A debugger stops at only one copy of it, so the optimiser may neither copy nor merge it.
        attributes = "convergent noduplicate nomerge nounwind"
        location = self._stringify_metadata(leading_comma=True)
        buf.append(f'call void asm sideeffect "nop", "~{{memory}}"() {attributes}{location}\n')


def begin_line(builder: Any) -> None:
    """At any optimisation level, all earlier stores to escaped memory are done here, and no later one."""
    builder._insert(_Nop(builder.block))


def _after_leb128(data: bytearray, at: int) -> int:
    while data[at] & 0x80:
        at += 1
    return at + 1


def _edit_program(data: bytearray, at: int, end: int, operand_counts: bytearray) -> None:
    """The opcodes that set our columns make room for those that set the flags, so that nothing moves."""
    column, was_statement, is_statement = 0, True, True
    is_in_prologue = False
    while at < end:
        opcode, start = data[at], at
        at += 1
        if opcode == 0:
            # Every extended opcode that LLVM writes is shorter than 128 bytes.
            if data[at + 1] == _DW_LNE_END_SEQUENCE:
                column, was_statement, is_statement = 0, True, True
            at += 1 + data[at]
        elif opcode == _DW_LNS_FIXED_ADVANCE_PC:
            at += 2
        elif opcode <= len(operand_counts):
            for _ in range(operand_counts[opcode - 1]):
                at = _after_leb128(data, at)

        if opcode == _DW_LNS_SET_PROLOGUE_END and column == INSIDE_LINE:
            data[start], is_in_prologue = _NOTHING, True
        elif opcode in (_DW_LNS_SET_COLUMN, _DW_LNS_NEGATE_STMT):
            if opcode == _DW_LNS_SET_COLUMN:
                column = data[start + 1]
            else:
                was_statement = not was_statement
            wanted = column in (BEGINS_BODY, BEGINS_LINE) or (was_statement and column != INSIDE_LINE)
            data[start:at] = bytes([_NOTHING]) * (at - start)
            if wanted != is_statement:
                data[start], is_statement = _DW_LNS_NEGATE_STMT, wanted
            # gdb would move the breakpoint of a line that lies in front of the prologue's end.
            if opcode == _DW_LNS_SET_COLUMN and column in (BEGINS_BODY, BEGINS_LINE):
                if is_in_prologue and column == BEGINS_BODY:
                    data[start + 1] = _DW_LNS_SET_PROLOGUE_END
                is_in_prologue = False


def with_marked_statements(debug_line: bytes) -> bytes:
    """The section is in DWARF 4, as our modules ask. A table of another version is left as it is."""
    data, unit = bytearray(debug_line), 0

    def number(at: int, size: int) -> int:
        return int.from_bytes(data[at : at + size], "little")

    while unit < len(data):
        end = unit + 4 + number(unit, 4)
        if number(unit + 4, 2) == 4:
            opcode_base = data[unit + 15]
            _edit_program(data, unit + 10 + number(unit + 6, 4), end, data[unit + 16 : unit + 15 + opcode_base])
        unit = end
    return bytes(data)
