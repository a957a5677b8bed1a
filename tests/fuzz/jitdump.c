#include "vmmap/codemap/jitdump.h"
#include "tests/fuzz/fuzz.h"

static void look_at(void *context, const struct code_entry *entry)
{
	const struct code_line *line = code_entry_line_at(entry, entry->span.end - 1);

	touch(entry->name);
	touch(line ? line->file : NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jitdump *dump = jitdump_new(input_as_file(data, size), 0x40, look_at, NULL);

	jitdump_refresh(dump);
	jitdump_advance(dump, 100);
	jitdump_advance(dump, UINT64_MAX);
	jitdump_free(dump);
	return 0;
}
