/* A VM that uses libvmmap. The cases write its description. */
#include "functions.inc"

	native vm_run
	native vm_allocate
	pad

	.section vmmap_description, "aw"
	.globl description
description:
	.fill 4096
