#include "user/process/live_target.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "user/base/safe_open.h"
#include "user/process/procfs.h"
#include "vmmap/base/range_map.h"

#define MAX_IFUNC_SLOTS 4096

struct memo {
	void *value;
	GDestroyNotify clear;
};

static struct address_space *space_of(struct target *target)
{
	return ((struct live_target *)target)->space;
}

/* NULL unless it is of an ELF file. */
static const struct mapping *elf_at(struct target *target, uint64_t address)
{
	const struct mapping *mapping = address_space_find(space_of(target), address);

	return mapping && mapping->code.binary ? mapping : NULL;
}

/* Reading the file where it will do spares the target page faults, and works after its end. */
static bool read_target(struct target *target, uint64_t address, void *into, size_t size)
{
	struct live_target *live = (struct live_target *)target;
	const struct range *next = range_map_next(live->space->mappings, address);
	const struct mapping *near = next ? next->value : NULL;

	if (near && near->code.binary &&
	    object_read_constant(near->code.binary->object, address - near->bias, into, size))
		return true;
	if (live->memory_fd < 0)
		live->memory_fd = procfs_open(live->space->identity->pid, "mem", O_RDONLY);
	return pread(live->memory_fd, into, size, (off_t)address) == (ssize_t)size;
}

static bool next_mapping(struct target *target, uint64_t address, struct target_mapping *found)
{
	const struct range *range = range_map_next(space_of(target)->mappings, address);

	if (!range)
		return false;

	const struct mapping *mapping = range->value;

	*found = (struct target_mapping){ .span = range->span, .path = mapping->report.path };
	if (mapping->code.binary) {
		found->is_elf = true;
		found->is_foreign = !object_is_native(mapping->code.binary->object);
		found->bias = mapping->bias;
		found->image = span_shifted(mapping->code.binary->object->image, mapping->bias);
		found->data = span_shifted(mapping->code.binary->object->data, mapping->bias);
	}
	return true;
}

static bool find_symbol(struct target *target, uint64_t address, enum symbol_scope scope,
			const char *name, struct span *found)
{
	const struct mapping *mapping = elf_at(target, address);

	if (!mapping || !symbol_table_find(mapping->code.binary->symbols, scope, name, found))
		return false;
	*found = span_shifted(*found, mapping->bias);
	return true;
}

static bool find_section(struct target *target, uint64_t address, const char *name,
			 struct span *found)
{
	const struct mapping *mapping = elf_at(target, address);
	GElf_Shdr header;

	if (!mapping || !object_section(mapping->code.binary->object, name, &header))
		return false;
	*found = span_shifted((struct span){ header.sh_addr, header.sh_addr + header.sh_size },
			      mapping->bias);
	return true;
}

static int open_beside(struct target *target, uint64_t address, const char *ending)
{
	const struct identity *identity = space_of(target)->identity;
	const struct mapping *mapping = elf_at(target, address);

	if (!mapping)
		return -ENOENT;

	g_autofree char *path = g_strconcat(mapping->report.path, ending, NULL);
	int fd = open_if_regular(locate_beneath(identity_root(identity), path, O_NOFOLLOW));
	struct stat file;

	if (fd < 0 ||
	    (!fstat(fd, &file) && file.st_uid == mapping->code.binary->object->when_opened.st_uid))
		return fd;
	close(fd);
	return -EPERM;
}

/* A memo may come from a process's memory, so one user's must not name another's frames. */
static GQuark memo_key(struct target *target, const char *key)
{
	g_autofree char *text = g_strdup_printf("%s of %u", key, space_of(target)->identity->user);

	return g_quark_from_string(text);
}

static void free_memo(void *item)
{
	struct memo *memo = item;

	g_rc_box_release_full(memo->value, memo->clear);
	g_free(memo);
}

static void remember(struct target *target, uint64_t address, const char *key, void *value,
		     void (*clear)(void *value))
{
	const struct mapping *mapping = elf_at(target, address);

	if (!mapping)
		return;

	struct memo memo = { g_rc_box_acquire(value), clear };

	g_datalist_id_set_data_full(&mapping->code.binary->memos, memo_key(target, key),
				    g_memdup2(&memo, sizeof(memo)), free_memo);
}

static void *recall(struct target *target, uint64_t address, const char *key)
{
	const struct mapping *mapping = elf_at(target, address);
	const struct memo *memo = mapping ? g_datalist_id_get_data(&mapping->code.binary->memos,
								   memo_key(target, key))
					  : NULL;

	return memo ? g_rc_box_acquire(memo->value) : NULL;
}

void live_target_init(struct live_target *live, struct address_space *space)
{
	*live = (struct live_target){
		.target = { read_target, next_mapping, find_symbol, find_section, open_beside,
			    remember, recall },
		.space = space,
		.memory_fd = -1,
	};
}

void live_target_clear(struct live_target *live)
{
	if (live->memory_fd >= 0)
		close(live->memory_fd);
}

/* A stripped libc names not the memset that it runs, but the function that chose it. */
const char *live_target_ifunc_name(struct live_target *live, uint64_t address)
{
	const struct mapping *mapping = elf_at(&live->target, address);
	const struct ifunc_slot *slots;
	size_t count;

	if (!mapping || !mapping->code.binary->has_names)
		return NULL;
	slots = symbol_table_ifunc_slots(mapping->code.binary->symbols, &count);
	for (size_t i = 0; i < MIN(count, MAX_IFUNC_SLOTS); i++) {
		uint64_t chosen;

		if (read_target(&live->target, slots[i].address + mapping->bias, &chosen,
				sizeof(chosen)) &&
		    chosen == address)
			return slots[i].name;
	}
	return NULL;
}
