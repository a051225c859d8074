# int scale(struct Point *point, int factor), with Windows' convention. scale.json describes it.
        .intel_syntax noprefix
        .globl  scale
scale:  push    rbx
        sub     rsp, 32
        mov     ebx, [rcx + 8]
        imul    ebx, edx
        mov     eax, ebx
        add     rsp, 32
        pop     rbx
        ret
