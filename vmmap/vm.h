/* A language VM running in a process, as its adapter presents it. */
#pragma once

#include "bpf/record.h"
#include "vmmap/code_entry.h"

/* What a thread's tag means. */
struct vm_activity {
	enum {
		VM_RUNS_MANAGED_CODE,
		VM_WORKS,      /* collects garbage, compiles, ... */
		VM_RUNS_ENTRY, /* a runtime function or native code, called from managed code */
	} kind;
	const char *tag;
	uint64_t entry_address; /* zero if it is unknown */
	const char *entry_name; /* NULL if the VM has none for that address */
};

/* The native frames below managed code, outermost first, as far as they follow one another. */
struct vm_native_run {
	struct {
		uint64_t address;
		const char *name; /* NULL if it has no symbol */
	} frames[16];
	unsigned count;
	bool reaches_leaf;
};

/* Whether the frame pointer is the running function's own. */
enum vm_frame {
	VM_FRAME_UNKNOWN,
	VM_FRAME_SET_UP,
	VM_FRAME_DOUBLED,  /* it has pushed a second frame record, which names no caller */
	VM_FRAME_ABSENT,   /* the return address is on top of the stack, or under saved registers */
	VM_FRAME_IN_DOUBT, /* absent if a return address is on top of the stack */
};

/* The texts are the caller's to free. */
struct vm_name {
	char *function; /* NULL for code that deserves no frame */
	char *file;	/* or NULL */
	unsigned line;
};

/* How a process was started. Neither list is NULL. */
struct vm_launch {
	char **arguments, **environment;
};

struct vm_function_copy {
	uint64_t address;
	/* The function itself, and then the parts that the descriptor lists. */
	const uint8_t *parts[1 + VM_FUNCTION_PARTS];
	size_t sizes[1 + VM_FUNCTION_PARTS];
};

struct vm {
	const struct vm_adapter *adapter;
	struct target *target;
	const char *name;    /* its label */
	bool is_unsupported; /* attaching has failed for good */
	/* Set by a successful attach: */
	struct vm_descriptor descriptor;
	char *description;	 /* for people: "Dart 3.12.1 JIT" */
	const char *managed_tag; /* what the VM calls running managed code */
};

struct vm_adapter {
	bool reads_x86_code;

	/* Returns NULL unless the mapping is this VM's own binary. */
	struct vm *(*recognise)(struct target *target, const struct target_mapping *mapping);
	void (*free)(struct vm *vm);
	/*
	 * Finds and checks the descriptor. Returns NULL, or what is in the way. That may pass, as
	 * when the VM is still starting, so the caller tries again.
	 */
	const char *(*attach)(struct vm *vm);
	/* Fails if the reading is none that the VM's own thread could give. */
	bool (*decode)(struct vm *vm, const struct vm_reading *reading,
		       struct vm_activity *activity);

	/* The rest may be left out. */

	/* The part of a mapping that is the VM's code. By default, what is in no ELF file. */
	struct span (*managed_code)(const struct vm *vm, const struct target_mapping *mapping);
	/* These make a frame's name of one from a code map, or from an ELF file. */
	struct vm_name (*code_map_name)(const struct vm *vm, const char *raw);
	char *(*symbol_name)(const struct vm *vm, uint64_t address, const char *raw);
	/* Names code of the VM's own that has no symbol or code-map line, or returns NULL. */
	const char *(*own_symbol)(struct vm *vm, uint64_t address);
	/* What "Process N" lacks for its code to have names, and the remedy; or NULL. */
	char *(*advise)(const struct vm *vm, const struct vm_launch *launch, bool has_code_map);
	uint32_t jitdump_line_shift;
	/* For generated code that keeps no frame pointer. RULE_MISSING leaves it to that. */
	struct unwind_rule (*generated_rule)(const struct vm *vm, uint64_t address,
					     bool is_in_call);
	/* By default, the code ahead of the pc is followed to see. */
	enum vm_frame (*frame_at)(const struct vm *vm, struct span function, uint64_t pc);

	/* These need an attached VM. */

	/* Corrects an activity by the frames that were found under it. */
	void (*refine)(const struct vm *vm, const struct vm_native_run *run,
		       struct vm_activity *activity);
	/*
	 * Whether a call that leaves no exit frame returns to this address. Such a call pushes a
	 * frame record of its own, whose return address is junk.
	 */
	bool (*is_leaf_call_return)(const struct vm *vm, uint64_t address);
	/* The rule of the code between native code and a callback, which returns there. */
	struct unwind_rule (*trampoline_rule)(const struct vm *vm, uint64_t return_address);
	/* An entry over the function's pcs; with an empty name if it deserves no frame. Or NULL. */
	struct code_entry *(*read_function)(const struct vm *vm,
					    const struct vm_function_copy *copy);
};

/* Returns NULL if no adapter knows the process. */
struct vm *vm_recognise(struct target *target);
/* See the adapter's attach. */
const char *vm_attach(struct vm *vm);
void vm_free(struct vm *vm);

/* These ask the adapter, or give the default. `vm` may be NULL. */
struct span vm_managed_code(const struct vm *vm, const struct target_mapping *mapping);
struct vm_name vm_code_map_name(const struct vm *vm, const char *raw);
enum vm_frame vm_frame_at(const struct vm *vm, struct target *target, struct span function,
			  uint64_t address, bool is_in_call);

/* Words as a shell would take them. */
char *vm_shell_words(char *const *words);
