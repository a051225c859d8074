# Frames that no compiler here makes. Each function takes a number in ecx, changes the registers that
# it saves, and gives the number to `leaf`. `drive` calls each with 0 and 1.
    .intel_syntax noprefix
    .macro function name
    .p2align 4
    .globl \name
\name:
    .endm

function leaf
    lea eax, [rcx + 1]
    ret

function drive
    push rbx
    push rsi
    push rbp
    sub rsp, 32
    mov ebx, 0x1111
    mov esi, 0x2222
    mov ebp, 0x3333
    .irp name, wrapped, wrapped_twice, homed, pushing, late, realigned, dynamic, split, table, hidden, described, misdescribed, onward, own_address
    xor ecx, ecx
    call \name
    mov ecx, 1
    call \name
    .endr
    add rsp, 32
    pop rbp
    pop rsi
    pop rbx
    ret

function wrapped
    test ecx, ecx
    jz 1f
    push rbx
    sub rsp, 32
    xor ebx, ebx
    call leaf
    add rsp, 32
    pop rbx
    ret
1:  xor eax, eax
    ret

# The second register is saved on one path only.
function wrapped_twice
    push rbx
    sub rsp, 48
    xor ebx, ebx
    test ecx, ecx
    jz 2f
    mov [rsp + 40], rsi
    xor esi, esi
    call leaf
    mov rsi, [rsp + 40]
    jmp 3f
2:  call leaf
3:  nop
    add rsp, 48
    pop rbx
    ret

function homed
    mov [rsp + 8], rbx
    mov [rsp + 16], rsi
    sub rsp, 40
    xor ebx, ebx
    xor esi, esi
    call leaf
    mov rbx, [rsp + 48]
    mov rsi, [rsp + 56]
    add rsp, 40
    ret

function pushing
    sub rsp, 40
    call leaf
    push rbx
    push rcx
    xor ebx, ebx
    pop rcx
    pop rbx
    call leaf
    add rsp, 40
    ret

# Past the 255 bytes that a prologue may have.
function late
    sub rsp, 56
    .rept 30
    movabs rax, 1 << 40
    .endr
    movaps [rsp + 32], xmm6
    xorps xmm6, xmm6
    call leaf
    movaps xmm6, [rsp + 32]
    add rsp, 56
    ret

function realigned
    push rbp
    mov rbp, rsp
    push rbx
    and rsp, -128
    sub rsp, 128
    xor ebx, ebx
    call leaf
    lea rsp, [rbp - 8]
    pop rbx
    pop rbp
    ret

function dynamic
    push rbx
    push rsi
    sub rsp, 24
    mov rbx, rsp
    movaps [rbx], xmm6
    xorps xmm6, xmm6
    lea esi, [rcx + 2]
    shl esi, 4
    sub rsp, rsi
    call leaf
    movaps xmm6, [rbx]
    lea rsp, [rbx + 24]
    pop rsi
    pop rbx
    ret

function split
    push rsi
    sub rsp, 32
    xor esi, esi
    test ecx, ecx
    jz 4f
    jmp 5f
4:  add rsp, 32
    pop rsi
    jmp leaf
    .section .text$cold, "xr"
5:  call leaf
    jmp 4b
    .text

function table
    push rbx
    sub rsp, 32
    lea rbx, [rip + 8f]
    movsxd rax, dword ptr [rbx + 4 * rcx]
    add rax, rbx
    jmp rax
6:  call leaf
7:  nop
    add rsp, 32
    pop rbx
    ret
    .p2align 2
8:  .long 6b - 8b, 7b - 8b

# What it calls has no symbol.
function hidden
    sub rsp, 40
    lea rax, [rip + 9f]
    call rax
    nop
    add rsp, 40
    ret
9:  push rbx
    sub rsp, 32
    xor ebx, ebx
    call leaf
    add rsp, 32
    pop rbx
    ret

# The code alone does not show how far the stack pointer moves.
    .cfi_sections .debug_frame
function described
    .cfi_startproc
    .cfi_def_cfa rsp, 8
    push rbx
    .cfi_def_cfa_offset 16
    .cfi_offset rbx, -16
    mov ebx, 16
    add ebx, ebx
    sub rsp, rbx
    .cfi_def_cfa_offset 48
    call leaf
    add rsp, 32
    pop rbx
    ret
    .cfi_endproc

function misdescribed
    .cfi_startproc
    sub rsp, 40
    call leaf
    add rsp, 40
    ret
    .cfi_endproc

function onward
    lea rax, [rip + onward]
    add rax, 1f - onward
    jmp rax
1:  sub rsp, 40
    call leaf
    add rsp, 40
    ret

function own_address
    push rbx
    call 1f
1:  pop rbx
    pop rbx
    ret

# None of these is run.
function varying
    sub rsp, rcx
    call leaf
    ret

function unbalanced
    push rax
    ret

function forgetful
    sub rsp, 40
    xor ebx, ebx
    call leaf
    ud2

function saved_afloat
    push rbp
    mov rbp, rsp
    and rsp, -32
    sub rsp, 64
    movaps [rsp + 32], xmm6
    xorps xmm6, xmm6
    call leaf
    movaps xmm6, [rsp + 32]
    leave
    ret

function popping
    pop rax
    nop
    jmp rax

function irregular
    push rbx
    xor ebx, ebx
    pop rbx
    vzeroupper
    ret
