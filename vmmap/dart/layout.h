/* Reads the layout of dart::Thread out of the machine code that uses it. */
#pragma once

#include "bpf/descriptor.h"
#include "vmmap/target.h"

/* Generated code keeps the thread here. */
#define DART_THREAD_REGISTER X86_R14

struct dart_layout {
	struct vm_descriptor descriptor;
	uint64_t dart_tag; /* the tag's value while Dart code runs */
};

/* Each of these returns NULL, or why it failed. */

/* `accessor` is the exported function Dart_CurrentIsolate. */
const char *dart_find_thread_slot(struct target *target, struct span accessor,
				  struct dart_layout *layout);
/* Looks for the VM's stubs in `code` and fills in the rest. */
const char *dart_find_thread_fields(struct target *target, struct span code,
				    struct dart_layout *layout);

/* The failure that means "look elsewhere". */
extern const char dart_no_stubs[];
