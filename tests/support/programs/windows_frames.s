# The forms of x86-64 frames on Windows. Each `at` notes the rule that must hold at the next byte: the DWARF number of
# the register that the frame's address counts from, how far above that it is, and how far below it rbx is saved.
        .intel_syntax noprefix

        .macro at base, above, rbx_below=0, before=0
.Lat\@:
        .section .expect, "dr"
        .rva .Lat\@ - \before
        .long \base, \above, \rbx_below
        .text
        .endm

        .text
        .globl start
start:                                  # A leaf, with no entry.
        at 7, 8
        xor eax, eax
        at 7, 8
        ret

        .globl pushing
        .seh_proc pushing
pushing:
        at 7, 8
        push rbx
        .seh_pushreg rbx
        at 7, 16, 16
        push r12
        .seh_pushreg r12
        at 7, 24, 16
        sub rsp, 40
        .seh_stackalloc 40
        .seh_endprologue
        at 7, 64, 16
        call qword ptr [rax + 0x58]     # Its last byte reads as "pop rax".
        at 7, 64, 16, 1
        jmp start                       # As to a cold part: the frame is still there.
        at 7, 64, 16
        jmp rax
        call qword ptr [rdx + 8 * rax]  # Its last byte reads as a return.
        at 7, 64, 16, 1
        call pushing                    # Its last byte and the next read as an indirect jump.
        at 7, 64, 16, 1
        and eax, 0x12345678
        at 7, 64, 16
        add rsp, 40
        at 7, 24, 16
        pop r12
        at 7, 16, 16
        pop rbx
        at 7, 8
        ret
        at 7, 64, 16
        add rsp, 40
        at 7, 24, 16
        pop r12
        pop rbx
        at 7, 8
        vzeroupper
        at 7, 8
        jmp start
        .seh_endproc

        .seh_proc framed
framed:
        push rbp
        .seh_pushreg rbp
        sub rsp, 0x100000
        .seh_stackalloc 0x100000
        at 7, 0x100010
        lea rbp, [rsp + 32]
        .seh_setframe rbp, 32
        at 6, 0xffff0
        movaps [rsp + 16], xmm6
        .seh_savexmm xmm6, 16
        mov [rsp + 0xf0000], rbx
        .seh_savereg rbx, 0xf0000
        .seh_endprologue
        sub rsp, rcx
        at 6, 0xffff0, 0x10010
        lea rsp, [rbp + 0xfffe0]
        at 7, 16
        pop rbp
        at 7, 8
        ret
        .seh_endproc

        .seh_proc chained
chained:
        sub rsp, 0x208
        .seh_stackalloc 0x208
        .seh_endprologue
        at 7, 0x210
        nop
        .seh_startchained
        at 7, 0x210
        mov [rsp + 48], rbx
        .seh_savereg rbx, 48
        .seh_endprologue
        at 7, 0x210, 0x1e0
        jmp 1f
        .seh_endchained
1:      at 7, 0x210
        add rsp, 0x208
        at 7, 8
        jmp qword ptr [rip + start]
        .seh_endproc

        .seh_proc early_exit            # Its prologue is left unfinished on one path.
early_exit:
        push rsi
        .seh_pushreg rsi
        sub rsp, 32
        .seh_stackalloc 32
        jne 1f
        add rsp, 32
        at 7, 16
        pop rsi
        at 7, 8
        ret
1:      at 7, 48
        mov [rsp + 16], rbx
        .seh_savereg rbx, 16
        .seh_endprologue
        at 7, 48, 32
        int3
        .seh_endproc

        .seh_proc one_word
one_word:
        push rax
        .seh_stackalloc 8
        .seh_endprologue
        nop
        at 7, 16
        pop rcx
        at 7, 8
        jmp start
        .seh_endproc

        .globl interrupted
        .seh_proc interrupted
interrupted:
        .seh_pushframe @code
        .seh_endprologue
        nop
        iretq
        .seh_endproc

        .globl RtlUserThreadStart
        .seh_proc RtlUserThreadStart
RtlUserThreadStart:
        sub rsp, 40
        .seh_stackalloc 40
        .seh_endprologue
        call start
        int3
        .seh_endproc
