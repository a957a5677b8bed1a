/* Two endless loops: in code just past a symbol's end, and in a PLT stub. Ends by SIGALRM. */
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
	mov $1, %edi
	call alarm@PLT
	cmp $1, %ebx
	je .Lnameless
1:	call abs@PLT
	jmp 1b
	.size main, . - main

	.section .note.GNU-stack, "", @progbits
