#include "user/process/code_dump.h"

#include <inttypes.h>

void code_dump_clear(struct code_dump *dump)
{
	g_free((char *)dump->mapping.path);
	jitdump_free(dump->file);
}

void code_dump_notice(struct code_dump *dump, const struct mapping_report *mapping)
{
	if (dump->file || !strstr(mapping->path, "/jit-") || !strstr(mapping->path, ".dump"))
		return;
	g_free((char *)dump->mapping.path);
	dump->mapping = *mapping;
	dump->mapping.path = g_strdup(mapping->path);
}

/* A fork has its parent's dump mapped too. */
static bool is_own(const struct code_dump *dump)
{
	g_autofree char *name = g_strdup_printf("/jit-%d.dump", dump->identity->inner_pid);

	return strstr(dump->mapping.path, name);
}

void code_dump_refresh(struct code_dump *dump, uint32_t line_shift)
{
	int fd = !dump->file && dump->mapping.path && is_own(dump)
			 ? identity_open_mapped_file(dump->identity, &dump->mapping)
			 : -1;

	if (fd >= 0)
		dump->file = jitdump_new(fd, line_shift, dump->listener.on_entry,
					 dump->listener.context);
	if (dump->file)
		jitdump_refresh(dump->file);
}

bool code_dump_move_to(struct code_dump *dump, uint64_t time)
{
	if (!dump->file)
		return false;
	jitdump_advance(dump->file, time);
	return time >= jitdump_settled_until(dump->file) && !jitdump_faults(dump->file).refusal;
}

const struct code_entry *code_dump_find(const struct code_dump *dump, uint64_t address)
{
	return dump->file ? jitdump_find(dump->file, address) : NULL;
}

void code_dump_report(const struct code_dump *dump, struct profile *profile)
{
	struct jitdump_faults faults =
		dump->file ? jitdump_faults(dump->file) : (struct jitdump_faults){ 0 };

	if (faults.refusal)
		profile_say(profile->notes, "Stopped using %s: %s.", dump->mapping.path,
			    faults.refusal);
	if (faults.malformed_records)
		profile_say(profile->notes, "Skipped %" PRIu64 " malformed record%s of %s.",
			    faults.malformed_records, faults.malformed_records == 1 ? "" : "s",
			    dump->mapping.path);
	if (faults.ends_mid_record)
		profile_say(
			profile->notes,
			"%s ends within a record. Its VM buffers it, so the newest code may be unnamed or misnamed until the VM exits.",
			dump->mapping.path);
}
