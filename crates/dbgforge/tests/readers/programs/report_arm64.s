// For Linux. `report` writes x0 to x30, sp, a word of padding, and v0 to v31, and then the stack, and exits.
    .globl _start, report
_start:
    mov x29, #0
    mov x30, #0
    sub sp, sp, #4096
    b main
report:
    sub sp, sp, #784
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    str x\number, [sp, #8 * \number]
    str q\number, [sp, #272 + 16 * \number]
    .endr
    add x0, sp, #784
    str x0, [sp, #248]
    mov x0, #1
    mov x1, sp
    mov x2, #784 + 2048
    mov x8, #64
    svc #0
    mov x0, #0
    mov x8, #93
    svc #0
