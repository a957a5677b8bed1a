/* The runtime of a Dart VM. */
#include "functions.inc"

	begin Dart_CurrentIsolate
	mov %fs:-8, %rax
	ret
	end Dart_CurrentIsolate

	native DRT_AllocateArray
	native Filter_Process
	native scavenge
	frameless_native leaf_sin
	pad

	.section .rodata
version:	.asciz "3.99.0 (stable) (Mon Jan 1) on linux_x64"
allocate_array:	.asciz "DRT_AllocateArray"
libc_sin:	.asciz "DLRT_LibcSin"
filter_process:	.asciz "Filter_Process"
	.fill 128

	.data
	.p2align 3
	.quad version
	.quad allocate_array, DRT_AllocateArray, 2
	.quad libc_sin, leaf_sin, 1
	.quad filter_process, Filter_Process, 4
	.fill 64
