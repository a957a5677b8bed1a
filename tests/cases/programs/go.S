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

	managed main.main
	pad

	.section .note.go.buildid, "a"
	.long 0
