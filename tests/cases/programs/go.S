/* A Go program. Its unwind data gives each frame's size, but not where the frame pointer is saved. */
#include "functions.inc"

	.cfi_sections .debug_frame

	begin main.work
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	mov %rsp, %rbp
	call *%rax
	pop %rbp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
	end main.work

	/* This one has none, and a call that never returns runs into another path. */
	begin main.stripped
	push %rbp
	mov %rsp, %rbp
	call *%rax
	jz 1f
	pop %rbp
	jmp 2f
1:	jmp 3f
3:	call *%rbx
	nop
2:	ret
	end main.stripped

	managed main.main
	pad

	.section .note.go.buildid, "a"
	.long 0
