/* The executable of every case. */
#include "functions.inc"

	begin _start
	.cfi_startproc
	.cfi_undefined %rip
	call *%rax
	.cfi_endproc
	end _start

	native main
	native outer
	frameless_native inner
	native deflate
	native qsort
	frameless_native sin
	native interpret
	native _ZN4shop6Basket5totalEv

	/* No unwind data and no instruction tells where this one's caller is. */
	begin opaque
	mov %rbx, %rsp
	call *%rax
	jmp *%rbx
	end opaque
	pad
