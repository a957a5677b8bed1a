/* What the tick program must know about a VM to read its threads. Adapters fill it in. */
#pragma once

#include <linux/types.h>

#define VM_PATH_LOADS 3
#define VM_WORDS 5
#define VM_EXITS 2
#define VM_FUNCTION_PARTS 3

enum vm_base {
	VM_UNUSED,
	VM_FROM_THREAD_POINTER,
	VM_FROM_THREAD, /* the VM's own structure for it */
};

/* Leads to a word: from the base, `loads` times add an offset and load. Any failure gives zero. */
struct vm_path {
	__u16 base;
	__u16 loads;
	__s32 offsets[VM_PATH_LOADS];
};

#define VM_PATH(base, ...)                                                                         \
	((struct vm_path){                                                                         \
		base, sizeof((__s32[]){ __VA_ARGS__ }) / sizeof(__s32), { __VA_ARGS__ } })

/* Where managed code was left. */
struct vm_exit {
	struct vm_path fp; /* of a frame record; zero while managed code runs */
	struct vm_path pc; /* if the record is the managed function's own, and not a stub's */
};

/* An entry frame is where native code entered managed code. */
enum vm_entry_test {
	VM_HAS_NO_ENTRY_FRAMES,
	VM_ENTRY_BY_RETURN_ADDRESS, /* that of the frame that it called is in the range */
	VM_ENTRY_BY_MARKER,	    /* the word just below its frame pointer is */
};

struct vm_entry_frames {
	__u64 start, end;
	__s32 link; /* from its frame pointer to the previous exit frame, or zero at the outermost
		     */
	__u16 test; /* enum vm_entry_test */
	__u16 is_root; /* the stack ends at the outermost */
};

/* An object that a function points to, of header + length * unit bytes. */
struct vm_function_part {
	__u16 pointer; /* offset in the function */
	__u16 length;  /* offset in the object */
	__u16 header;
	__u16 largest_unit; /* the unit may also be one; zero if there is no such part */
};

enum vm_list_flags {
	VM_FRAMES_RISE = 1 << 0, /* a callee's frame is above its caller's */
	VM_FRAMES_FALL = 1 << 1,
	VM_HAS_FUNCTIONS = 1 << 2,
	/* `anchor` is a byte. From `first_shim` up, the frame is nothing but an anchor. */
	VM_HAS_SHIMS = 1 << 3,
};

/*
 * An interpreter's frames, which are not on the native stack. The oldest frame that each call of
 * the interpreter runs has an anchor: an address in that call's native frame.
 */
struct vm_frame_list {
	struct vm_path innermost;
	struct vm_path innermost_pc; /* if used, each frame's pc is where its caller goes on */
	__s32 caller, pc, anchor, function; /* offsets in a frame */
	__u8 flags;
	__u8 first_shim;
	__u16 serial; /* offset in a function of 32 bits that a later one at its address lacks */
	__u32 function_size;
	struct vm_function_part parts[VM_FUNCTION_PARTS];
};

struct vm_descriptor {
	struct vm_path thread; /* zero outside the VM */
	/* Where threads share that structure: if this is set, it is in the stack of the owner. */
	struct vm_path stack_mark;
	struct vm_path words[VM_WORDS]; /* the tag, and whatever else the adapter wants to see */
	struct vm_exit exits[VM_EXITS]; /* the first that is set counts */
	struct vm_entry_frames entries;
	struct vm_frame_list list;
};

/* What a tick finds by it. */
struct vm_reading {
	__u64 words[VM_WORDS];
	__u64 exit_fp, exit_pc;
};

_Static_assert(sizeof(struct vm_descriptor) == 280, "no implicit padding");
