/*
 * libvmmap: lets a language VM describe itself to vmprof-bpf, which finds it with no further help.
 *
 * Functions that return int give 0 or a negative errno. All may be called from any thread, but not
 * from a signal handler.
 */
#ifndef VMMAP_H
#define VMMAP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VMMAP_MAX_TAGS 64
/* Of the VM's name and of each tag's, with the NUL. */
#define VMMAP_NAME_SIZE 32

/* The place of a pointer-sized word. One that is left out, all zero, does not exist. */
struct vmmap_field {
	int32_t offset;
	int32_t exists;
};

#define VMMAP_OFFSET(bytes)                                                                        \
	{                                                                                          \
		(int32_t)(bytes), 1                                                                \
	}
/* A member of another size gives an error about an array of negative size. */
#define VMMAP_FIELD(type, member)                                                                  \
	VMMAP_OFFSET(                                                                              \
		offsetof(type, member) *                                                           \
		sizeof(char[sizeof(__typeof__(((type *)0)->member)[1]) == sizeof(void *) ? 1       \
											 : -1]))

/* A frame that lies the other way from its caller's ends the stack as [truncated]. */
enum vmmap_growth {
	VMMAP_GROWS_ANYWHERE,
	VMMAP_GROWS_UP,
	VMMAP_GROWS_DOWN,
};

/* An interpreter's own stack. Its pcs are named by vmmap_log_code(). */
struct vmmap_frames {
	/* In the thread: */
	struct vmmap_field innermost;	 /* the running frame, or null */
	struct vmmap_field innermost_pc; /* optional: see `pc` */
	/* In a frame: */
	struct vmmap_field caller; /* null in the outermost */
	/* Some pc in the frame's function; or, with `innermost_pc`, where its caller goes on. */
	struct vmmap_field pc;
	/*
	 * In the first frame that a call of the interpreter pushes, the address of a local variable
	 * of that call. Zero in the others. It puts the frames in their place among the native
	 * ones.
	 */
	struct vmmap_field anchor;
	int32_t growth; /* enum vmmap_growth */
};

struct vmmap_vm {
	size_t size;	  /* sizeof(struct vmmap_vm), so that it can grow */
	const char *name; /* the `vm` label */

	/* A tag is an index in this list, or an entry's. The first means "running managed code". */
	const char *const *tag_names; /* ends with NULL */
	struct vmmap_field tag;	      /* in the thread */
	/*
	 * Optional, in the thread. While generated code has called out, __builtin_frame_address(0)
	 * of the function that it called; otherwise zero. A stack that cannot be unwound resumes
	 * there.
	 */
	struct vmmap_field exit_frame;

	/*
	 * Optional. Writes a native entry's symbol, in UTF-8, and returns whether it has one. It
	 * runs in vmmap_native_tag(), once for each address.
	 */
	int (*name_native)(void *context, const void *address, char *name, size_t size);
	void *context;

	struct vmmap_frames frames; /* optional */
};

/* Once, before the rest. -EALREADY the second time; -EINVAL if something is missing or too long. */
int vmmap_describe(const struct vmmap_vm *vm);
/* Says which structure holds the calling thread's fields from now on. NULL leaves the VM. */
void vmmap_set_thread(void *thread);

/*
 * A fork gets its own copy of the map when it first logs. One that goes on running the VM calls
 * this, to have the copy at once.
 */
int vmmap_after_fork(void);

/* Names generated code or bytecode, in /tmp/perf-PID.map. Call it before the code runs. */
int vmmap_log_code(const void *start, size_t size, const char *name);
/* Names a function of the VM's runtime, and returns a new tag to set while it runs. */
uintptr_t vmmap_runtime_tag(const void *function, const char *name);
/* Returns the tag to set while a native function runs. After the first time, it is a look-up. */
uintptr_t vmmap_native_tag(const void *function);

/*
 * Sets a tag, an exit frame or a frame's word, with one plain store. A tick sees the thread as a
 * signal handler would, so the compiler must neither drop the store nor move others across it.
 */
#define VMMAP_STORE(word, value)                                                                   \
	do {                                                                                       \
		__atomic_signal_fence(__ATOMIC_SEQ_CST);                                           \
		__atomic_store_n(&(word), value, __ATOMIC_RELAXED);                                \
		__atomic_signal_fence(__ATOMIC_SEQ_CST);                                           \
	} while (0)

#ifdef __cplusplus
}
#endif

#endif
