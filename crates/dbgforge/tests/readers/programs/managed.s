# A managed program. Its heap is in the file. A reference is (offset >> 3 << 1), with a tag in its lowest bit.
.intel_syntax noprefix
.text
.globl main, walk, walk.cold, stop_here, heap, heap_base
main:
    push r14
    lea r14, [rip + heap]
    mov edi, 4 + 1
    call walk
    xor eax, eax
    pop r14
    ret

walk:
    push rbx
    sub rsp, 16
    mov [rsp + 8], edi
    mov ebx, edi
    test edi, edi
    .byte 0x0f, 0x85
    .long walk.cold - . - 4
back:
    add rsp, 16
    pop rbx
    ret

stop_here:
    int3
    ret

    .fill 64, 1, 0xcc
walk.cold:
    call stop_here
    .byte 0xe9
    .long back - . - 4

.data
.balign 16
heap:
    # The static fields.
    .long 0, 0, 77, 4
    # An A at 16, a B at 32, and an array at 48, each behind its header.
    .long 0xa, 8, 0, 5
    .long 0xb, 12 + 1, 1, 0
    .long 0xc, 5, 100, 101, 102, 103, 104
.balign 8
heap_base:
    .quad heap
