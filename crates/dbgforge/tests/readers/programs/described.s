# DWARF as no compiler of the tests writes it: Free Pascal's strides and overlong ranges, and an attribute
# that nobody has defined yet.

    .text
    .globl area, outer
area:
    ret
    .fill 15, 1, 0x90
outer:
    ret
    .fill 15, 1, 0x90

    .data
numbers:
    .long 10, 20, 30, 40

    .section .debug_abbrev, "dr"
abbreviations:
    .byte 1, 0x11, 1, 0x03, 0x08, 0x13, 0x0b, 0, 0                       # unit: name, language
    .byte 2, 0x2e, 0, 0x03, 0x08, 0x11, 0x01, 0x12, 0x0b, 0, 0           # subprogram: name, low_pc, high_pc
    .byte 3, 0x24, 0, 0x03, 0x08, 0x0b, 0x0b, 0x3e, 0x0b, 0, 0           # base type: name, byte_size, encoding
    .byte 4, 0x01, 1, 0x49, 0x13, 0, 0                                   # array: type
    .byte 5, 0x21, 0, 0x22, 0x0b, 0x2f, 0x0b, 0x51, 0x0b, 0, 0           # subrange: bounds, byte_stride
    .byte 6, 0x34, 0, 0x03, 0x08, 0x49, 0x13, 0x02, 0x18, 0, 0           # variable: name, type, location
    .byte 7, 0x34, 0, 0x03, 0x08, 0x49, 0x13, 0x02, 0x18, 0xf0, 0x7c, 0x19, 0, 0    # the same with 0x3e70
    .byte 0

.macro variable abbreviation, name, type
    .byte \abbreviation
    .asciz "\name"
    .long \type - unit
    .byte 9, 0x03
    .quad numbers
.endm

.macro array upper, stride
    .byte 4
    .long integer - unit
    .byte 5, 1, \upper, \stride, 0
.endm

    .section .debug_info, "dr"
unit:
    .long end - unit - 4
    .short 4
    .secrel32 abbreviations
    .byte 8
    .byte 1
    .asciz "described.pas"
    .byte 9
integer:
    .byte 3
    .asciz "LongInt"
    .byte 4, 5
dense:
    array 3, 4
sparse:
    array 2, 8
    variable 6, dense_array, dense
    variable 6, sparse_array, sparse
    variable 7, future, integer
    .byte 2
    .asciz "Area"
    .quad area
    .byte 26
    .byte 2
    .asciz "Outer"
    .quad outer
    .byte 16
    .byte 0
end:
