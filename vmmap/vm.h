/* A language VM running in a process, as its adapter presents it. */
#pragma once

#include "bpf/descriptor.h"
#include "bpf/rules.h"
#include "vmmap/target.h"

/* What a thread's tag means. */
struct vm_activity {
	enum {
		VM_RUNS_MANAGED_CODE,
		VM_WORKS,      /* collects garbage, compiles, ... */
		VM_RUNS_ENTRY, /* a runtime function or native code, called from managed code */
	} kind;
	const char *tag;
	uint64_t entry_address;
	const char *entry_name; /* NULL if the VM has none for that address */
};

/* Whether the frame pointer is the running function's own. */
enum vm_frame {
	VM_FRAME_UNKNOWN,
	VM_FRAME_SET_UP,
	VM_FRAME_DOUBLED, /* for a call, it has pushed a second frame record, which names no caller
			   */
	VM_FRAME_ABSENT,  /* the return address is on top of the stack, or under saved registers */
};

struct vm {
	const struct vm_adapter *adapter;
	struct target *target;
	/* Set by a successful attach: */
	struct vm_descriptor descriptor;
	char *description;	 /* for people: "Dart 3.12.1 JIT" */
	const char *managed_tag; /* what the VM calls running managed code */
	bool needs_code_map;
};

struct vm_adapter {
	const char *name;

	/* Returns NULL unless the mapping is this VM's own binary. */
	struct vm *(*recognise)(struct target *target, const struct target_mapping *mapping);
	void (*free)(struct vm *vm);
	/*
	 * Finds and checks the descriptor. Returns NULL, or what is in the way. That may pass, as
	 * when the VM is still starting, so the caller tries again.
	 */
	const char *(*attach)(struct vm *vm);

	bool (*is_managed)(const struct vm *vm, const struct target_mapping *mapping);
	/* Turns a name from a code map or from a managed ELF file into the name of a frame. */
	char *(*code_map_name)(const char *raw);
	char *(*symbol_name)(const struct vm *vm, uint64_t address, const char *raw);
	/* Names code of the VM's own that has no symbol or code-map line, or returns NULL. */
	const char *(*own_symbol)(struct vm *vm, uint64_t address);
	/* The command line that would make this process write a code map. */
	char **(*command_with_code_map)(char *const *argv);

	/* The rest needs an attached VM. */

	/* Fails on a value that is no tag. */
	bool (*decode_tag)(const struct vm *vm, uint64_t tag, bool has_exit_frame,
			   struct vm_activity *activity);
	enum vm_frame (*frame_at)(const struct vm *vm, struct span function, uint64_t pc);
	/*
	 * Whether a call that leaves no exit frame returns to this address. Such a call pushes a
	 * frame record of its own, whose return address is junk.
	 */
	bool (*is_leaf_call_return)(const struct vm *vm, uint64_t address);
	/* The rule of the code between native code and a callback, which returns to this address.
	 */
	struct unwind_rule (*trampoline_rule)(const struct vm *vm, uint64_t return_address);
	/* The entry whose function holds this address, for when the tag names only a go-between. */
	bool (*entry_around)(const struct vm *vm, uint64_t address, struct vm_activity *activity);
};

/* Returns NULL if no adapter knows the process. */
struct vm *vm_recognise(struct target *target);
void vm_free(struct vm *vm);
