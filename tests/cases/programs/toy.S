/* The binary of the VM in test_walking.c. */
#include "functions.inc"

	native toy_run
	pad
