#include "user/process/code_frame.h"

frame_id code_frame(struct profile *profile, const struct vm *vm, const struct code_entry *entry,
		    uint64_t address)
{
	struct vm_name name = vm_code_map_name(vm, entry->name);
	g_autofree char *function = name.function, *file = name.file;
	const struct code_line *exact = code_entry_line_at(entry, address);
	struct source_line line = { function, exact ? exact->file : file,
				    exact ? exact->number : name.line };

	if (!function || !*function)
		return NO_FRAME;
	if (!line.file && entry->lines && entry->lines->len)
		line.file = g_array_index(entry->lines, struct code_line, 0).file;
	return profile_frame(profile, (struct frame){ .name = function,
						      .kind = FRAME_MANAGED,
						      .line = line.file && *line.file
								      ? profile_line(profile, line)
								      : NULL });
}
