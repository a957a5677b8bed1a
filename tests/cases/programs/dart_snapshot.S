/* A Dart program that was compiled ahead of time, with the VM's stubs. */
#include "functions.inc"

#define EXIT_FP 0x100(%r14)
#define EXIT_KIND 0x108(%r14)
#define TAG 0x110(%r14)
#define DART_TAG $8

.macro exit_stub name
	begin \name
	set_up_frame
	mov %rbp, EXIT_FP
	movq $2, EXIT_KIND
	mov %rbx, TAG
	call *%rax
	movq DART_TAG, TAG
	leave_frame
	ret
	end \name
.endm

	begin InvokeDartCode
	set_up_frame
	push %rbx
	mov EXIT_FP, %rax
	push %rax
	movq $0, EXIT_FP
	movq DART_TAG, TAG
	call *%rax
	pop %rbp
	ret
	end InvokeDartCode

	exit_stub CallToRuntime
	exit_stub CallNative

	managed serve
	managed handle
	managed compare
	frameless_managed hash

	/* Its second frame record is its entry frame. */
	begin callback
	set_up_frame
	set_up_frame
	call *%rax
	leave_frame
	leave_frame
	ret
	end callback

	/* Its call leaves no exit frame, and pushes a second frame record. */
	begin maths
	set_up_frame
	set_up_frame
	call *%rax
	movq DART_TAG, TAG
	leave_frame
	leave_frame
	ret
	end maths
	pad

	.section .rodata
	.globl _kDartSnapshotBuildId
_kDartSnapshotBuildId:
	.quad 0
