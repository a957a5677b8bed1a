/*
 * Go is unwound by frame pointers. Its unwind data does not say where the frame pointer is saved,
 * and knows nothing of the runtime's moves between stacks.
 */
#include "vmmap/go/adapter.h"

#include <string.h>

#include "vmmap/go/functions.h"

#define BUILD_ID_SECTION ".note.go.buildid"
/*
 * The linker gives this suffix to a function that is written in assembly; see
 * src/cmd/link/internal/ld/symtab.go.
 */
#define ASSEMBLY_SUFFIX ".abi0"

/*
 * A walk ends at these functions, as the frames above them belong to a goroutine or thread that has
 * moved on. They are in src/runtime/asm_amd64.s.
 */
static const char *const roots[] = { "runtime.mstart", "runtime.mcall", "runtime.morestack",
				     "runtime.rt0_go", NULL };
/*
 * These make a call on one stack while the frame pointer stays on another. They are in
 * src/runtime/asm_amd64.s, sys_linux_amd64.s and time_linux_amd64.s.
 */
static const char *const switches[] = {
	"runtime.systemstack", "runtime.asmcgocall", "runtime.cgocallback",
	"runtime.nanotime1",   "time.now",	     NULL
};

static bool recognise(struct target_file *file)
{
	struct span unused;

	return file->find_section(file, BUILD_ID_SECTION, &unused) ||
	       file->find_section(file, GO_TABLE_SECTION, &unused);
}

static bool is_among(const char *function, const char *const *names)
{
	for (; function && *names; names++) {
		size_t length = strlen(*names);

		if (!strncmp(function, *names, length) &&
		    (!function[length] || !strcmp(function + length, ASSEMBLY_SUFFIX)))
			return true;
	}
	return false;
}

static struct unwind_rule rule_for(const char *function, bool has_frame, int32_t frame_size)
{
	struct unwind_rule rule = { RULE_FRAME_POINTER,
				    NULL_FP_IS_ROOT | (has_frame ? 0 : LEAF_IS_FRAMELESS) };

	if (is_among(function, roots))
		return (struct unwind_rule){ RULE_ROOT };
	/* With no frame of its own, as before Go 1.21, such a function hides its caller. */
	if (is_among(function, switches))
		rule.flags |= SWITCHES_STACKS | (has_frame ? 0 : IS_GUESS);
	/* A move to another stack is not described, so only a frame's absence is believed then. */
	if (!has_frame || !(rule.flags & SWITCHES_STACKS))
		rule.cfa_offset = frame_size;
	return rule;
}

const struct file_adapter go_adapter = { recognise, go_list_functions, rule_for };
