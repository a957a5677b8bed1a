/*
 * Two endless loops: in code just past a symbol's end, and in a PLT stub. SIGPROF ends it after a
 * second of CPU time.
 */
#define ITIMER_PROF 2

	.section .rodata
one_second:
	.quad 0, 0, 1, 0

	.text
	.type short_function, @function
short_function:
	ret
	.size short_function, . - short_function
.Lnameless:
	jmp .Lnameless

	.globl main
	.type main, @function
main:
	push %rbp
	mov %rsp, %rbp
	mov %edi, %ebx
	mov $(ITIMER_PROF), %edi
	lea one_second(%rip), %rsi
	xor %edx, %edx
	call setitimer@PLT
	cmp $1, %ebx
	je .Lnameless
1:	call abs@PLT
	jmp 1b
	.size main, . - main

	.section .note.GNU-stack, "", @progbits
