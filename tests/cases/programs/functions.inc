/*
 * These programs are never run. Each has just the symbols, tables and shapes of code that the loader
 * looks for, and the cases lay out its stack. A function's one `call *%rax` is where its pc stands.
 */
	.section .note.GNU-stack, "", @progbits
	.text

.macro begin name
	.globl \name
	.type \name, @function
	.p2align 4
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

.macro set_up_frame
	push %rbp
	mov %rsp, %rbp
.endm

.macro leave_frame
	mov %rbp, %rsp
	pop %rbp
.endm

/* Native functions have unwind data. */
.macro native name
	begin \name
	.cfi_startproc
	set_up_frame
	.cfi_def_cfa %rbp, 16
	.cfi_offset %rbp, -16
	call *%rax
	leave_frame
	ret
	.cfi_endproc
	end \name
.endm

.macro frameless_native name
	begin \name
	.cfi_startproc
	call *%rax
	ret
	.cfi_endproc
	end \name
.endm

/* Managed functions have none. */
.macro managed name
	begin \name
	set_up_frame
	call *%rax
	leave_frame
	ret
	end \name
.endm

.macro frameless_managed name
	begin \name
	call *%rax
	ret
	end \name
.endm

/* Adapters read code and names a window at a time. */
.macro pad
	.fill 512, 1, 0xcc
.endm
