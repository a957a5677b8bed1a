#include "user/process/sites.h"

#include <errno.h>
#include <inttypes.h>

#include "user/process/code_frame.h"
#include "user/symbol/demangle.h"
#include "vmmap/base/range_map.h"

static int compare_addresses(const void *left, const void *right, void *unused)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

void sites_init(struct sites *sites, struct profile *profile, struct line_queue *lines,
		struct live_target *live, const struct code_map *code_map,
		const struct code_dump *dump)
{
	*sites = (struct sites){
		.profile = profile,
		.lines = lines,
		.live = live,
		.code_map = code_map,
		.dump = dump,
		.by_address = g_tree_new_full(compare_addresses, NULL, NULL, g_free),
		.index = g_hash_table_new(NULL, NULL),
	};
}

void sites_clear(struct sites *sites)
{
	late_names_clear(&sites->late);
	g_tree_destroy(sites->by_address);
	g_hash_table_unref(sites->index);
}

static const struct module *module_of(struct sites *sites, const struct mapping *mapping)
{
	const struct segment *segment = mapping->code.segment;

	return profile_module(sites->profile,
			      &(struct module){
				      .path = mapping->report.path,
				      .build_id = mapping->code.binary->object->build_id,
				      .start = segment->span.start,
				      .end = segment->span.end,
				      .file_offset = segment->file_offset,
			      });
}

static frame_id file_frame(struct sites *sites, const struct site *site,
			   const struct mapping *mapping, const char *name)
{
	struct binary *binary = mapping->code.binary;
	struct frame frame = {
		.name = name,
		.kind = site->is_managed ? FRAME_MANAGED : FRAME_NATIVE,
		.module = module_of(sites, mapping),
		.address = site->address - mapping->bias,
	};

	return binary->dwarf ? line_queue_frame(sites->lines, binary, frame)
			     : profile_frame(sites->profile, frame);
}

static bool name_by_symbol(struct sites *sites, struct site *site, const struct mapping *mapping)
{
	struct symbol symbol;

	if (!mapping->code.binary ||
	    !binary_function_at(mapping->code.binary, site->address - mapping->bias, &symbol))
		return false;

	g_autofree char *name =
		site->is_managed && sites->vm->adapter->symbol_name
			? sites->vm->adapter->symbol_name(sites->vm, site->address, symbol.name)
			: demangle(symbol.name);

	site->function = span_shifted(symbol.span, mapping->bias);
	site->frame = file_frame(sites, site, mapping, name);
	return true;
}

static void name_by_code_entry(struct sites *sites, struct site *site,
			       const struct mapping *mapping, const struct code_entry *entry)
{
	/* In a file, an entry may be a native function that a stripped VM has named. */
	site->is_managed |= !mapping || !mapping->code.binary;
	site->function = entry->span;
	site->frame = code_frame(sites->profile, sites->vm, entry, site->address);
}

static void name_by_place(struct sites *sites, struct site *site, const struct mapping *mapping)
{
	const char *own = sites->vm && sites->vm->adapter->own_symbol
				  ? sites->vm->adapter->own_symbol(sites->vm, site->address)
				  : NULL;
	g_autofree char *file = g_path_get_basename(mapping->report.path);
	g_autofree char *place = g_strdup_printf("%s+0x%" PRIx64, file,
						 site->address - mapping->report.span.start +
							 mapping->report.file_offset);

	if (mapping->code.binary && site->is_managed && !mapping->code.binary->debug_file &&
	    !object_has_section(mapping->code.binary->object, ".symtab"))
		profile_say(
			sites->profile->notes,
			"%s is stripped. To name its code, pass the folder of its debug file with --symbols.",
			mapping->report.path);
	if (mapping->code.binary) {
		site->frame = file_frame(sites, site, mapping, own ?: place);
		return;
	}
	/* Some VMs buffer their map, or write it only when asked. */
	site->awaits_name = true;
	site->frame = profile_provisional_frame(
		sites->profile, (struct frame){
					.name = own
							?: *mapping->report.path ? place
										 : UNKNOWN_FRAME,
					.kind = site->is_managed ? FRAME_MANAGED : FRAME_NATIVE,
				});
}

static const char *explain_open_error(int err)
{
	switch (-err) {
	case EINVAL:
		return "it is not a regular file";
	case ENOEXEC:
		return "it is damaged, or its tables exceed 512 MiB";
	case ENOENT:
	case ESTALE:
		return "it was gone or changed before it could be opened";
	default:
		return strerror(-err);
	}
}

static void load_names(struct sites *sites, const struct mapping *mapping)
{
	const struct address_space *space = sites->live->space;
	struct object_place place = { identity_root(space->identity), mapping->report.path };
	const char *remark =
		mapping->code.binary
			? binary_cache_load_names(space->binaries, mapping->code.binary, place)
			: NULL;

	if (remark)
		profile_say(sites->profile->notes, "%s %s.", place.path, remark);
	if (mapping->open_error)
		profile_say(sites->profile->notes, "%s has no names: %s.", place.path,
			    explain_open_error(mapping->open_error));
}

struct span sites_managed_code(const struct sites *sites, uint64_t address)
{
	struct target_mapping mapping;

	return sites->vm && target_mapping_at(&sites->live->target, address, &mapping)
		       ? vm_managed_code(sites->vm, &mapping)
		       : (struct span){ 0 };
}

static void leave_name_open(struct sites *sites, struct site *site)
{
	if (site->frame == NO_FRAME)
		return;
	if (!site->awaits_name)
		site->frame = profile_provisional_frame(
			sites->profile, *profile_frame_at(sites->profile, site->frame));
	site->awaits_name = false;
	late_names_add(&sites->late, site->address, site->frame);
}

static struct site *add_site(struct sites *sites, uint64_t address)
{
	struct site *site = g_new(struct site, 1);

	*site = (struct site){ .address = address,
			       .is_managed =
				       span_contains(sites_managed_code(sites, address), address) };
	g_tree_insert(sites->by_address, &site->address, site);
	g_hash_table_insert(sites->index, GSIZE_TO_POINTER(address), site);
	return site;
}

static void remove_site(struct sites *sites, struct site *site)
{
	g_hash_table_remove(sites->index, GSIZE_TO_POINTER(site->address));
	g_tree_remove(sites->by_address, &site->address);
}

struct site *sites_at(struct sites *sites, uint64_t address)
{
	struct site *site = g_hash_table_lookup(sites->index, GSIZE_TO_POINTER(address));

	if (site)
		return site;

	const struct mapping *mapping = address_space_find(sites->live->space, address);
	const struct code_entry *line = code_map_find(sites->code_map, address);
	const struct code_entry *entry = line ?: code_dump_find(sites->dump, address);

	if (!mapping && !entry)
		return NULL;

	site = add_site(sites, address);
	if (mapping)
		load_names(sites, mapping);
	if (mapping && name_by_symbol(sites, site, mapping))
		return site;
	if (entry)
		name_by_code_entry(sites, site, mapping, entry);
	else
		name_by_place(sites, site, mapping);
	if (sites->late.is_open && !line && mapping && !mapping->code.binary)
		leave_name_open(sites, site);
	return site;
}

bool sites_is_managed(struct sites *sites, uint64_t address)
{
	const struct site *site = sites_at(sites, address);

	return site && site->is_managed;
}

frame_id sites_bytecode_frame(struct sites *sites, uint64_t pc)
{
	const struct site *site = g_hash_table_lookup(sites->index, GSIZE_TO_POINTER(pc));
	const struct code_entry *entry = site ? NULL : code_map_find(sites->code_map, pc);

	if (entry)
		return add_site(sites, pc)->frame =
			       code_frame(sites->profile, sites->vm, entry, pc);
	return site ? site->frame
		    : profile_frame(sites->profile,
				    (struct frame){ .name = UNKNOWN_FRAME, .kind = FRAME_MANAGED });
}

static const char *find_entry_name(struct sites *sites, const struct site *site,
				   const char *vm_name)
{
	const struct code_entry *entry = code_map_find(sites->code_map, site->address);
	frame_id frame =
		entry ? code_frame(sites->profile, sites->vm, entry, site->address) : site->frame;
	const char *name = entry ? NULL : vm_name;

	if (!entry && !name)
		name = live_target_ifunc_name(sites->live, site->address);
	return name || frame == NO_FRAME ? profile_text(sites->profile, name ?: UNKNOWN_FRAME)
					 : profile_frame_at(sites->profile, frame)->name;
}

const char *sites_entry_name(struct sites *sites, const struct vm_activity *activity)
{
	struct site *site = sites_at(sites, activity->entry_address);

	if (!site)
		return NULL;
	/* One address can be both a VM's entry and an FFI target, so only the latter is kept. */
	if (activity->entry_name)
		return find_entry_name(sites, site, activity->entry_name);
	if (!site->entry_name)
		site->entry_name = find_entry_name(sites, site, NULL);
	return site->entry_name;
}

static struct site *first_site_in(struct sites *sites, struct span span)
{
	GTreeNode *node = g_tree_lower_bound(sites->by_address, &span.start);
	struct site *site = node ? g_tree_node_value(node) : NULL;

	return site && site->address < span.end ? site : NULL;
}

/* A draft is kept through anything but the line that names it, or a new file in its place. */
static void forget_named(struct sites *sites, struct span span)
{
	for (struct site *site; (site = first_site_in(sites, span));) {
		span.start = site->address + 1;
		if (!site->awaits_name)
			remove_site(sites, site);
	}
}

void sites_forget(struct sites *sites, struct span span)
{
	for (struct site *site; (site = first_site_in(sites, span));)
		remove_site(sites, site);
}

void sites_close_interval(struct sites *sites)
{
	sites_forget(sites, EVERYWHERE);
	late_names_clear(&sites->late);
}

void sites_set_vm(struct sites *sites, struct vm *vm)
{
	if (vm != sites->vm)
		sites_forget(sites, EVERYWHERE);
	forget_named(sites, EVERYWHERE);
	sites->vm = vm;
}

void sites_move_to(struct sites *sites, uint64_t time, bool records_may_come)
{
	const struct range_map *mappings = sites->live->space->mappings;

	if (!late_names_move_to(&sites->late, time, records_may_come))
		return;
	for (const struct range *r = range_map_next(mappings, 0); r;
	     r = range_map_next(mappings, r->span.end)) {
		if (!((const struct mapping *)r->value)->code.binary)
			sites_forget(sites, r->span);
	}
}

static void name_draft(void *context, frame_id draft, uint64_t address,
		       const struct code_entry *entry)
{
	struct sites *sites = context;
	frame_id named = entry ? code_frame(sites->profile, sites->vm, entry, address) : NO_FRAME;

	profile_revise_frame(
		sites->profile, draft,
		named == NO_FRAME ? (struct frame){ .name = UNKNOWN_FRAME, .kind = FRAME_MANAGED }
				  : *profile_frame_at(sites->profile, named));
}

void sites_on_code_entry(void *context, const struct code_entry *entry)
{
	struct sites *sites = context;

	if (!entry) {
		forget_named(sites, EVERYWHERE);
		return;
	}
	if (entry->time)
		late_names_apply(&sites->late, entry, name_draft, sites);
	for (struct site *site; (site = first_site_in(sites, entry->span));) {
		if (site->awaits_name && !entry->time)
			name_draft(sites, site->frame, site->address, entry);
		remove_site(sites, site);
	}
}
