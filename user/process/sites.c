#include "user/process/sites.h"

#include <inttypes.h>

#include "user/symbol/demangle.h"

#define EVERYWHERE ((struct span){ 0, UINT64_MAX })

static int compare_addresses(const void *left, const void *right, void *unused)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

void sites_init(struct sites *sites, struct profile *profile, struct address_space *space,
		const struct code_map *code_map)
{
	*sites = (struct sites){
		.profile = profile,
		.space = space,
		.code_map = code_map,
		.by_address = g_tree_new_full(compare_addresses, NULL, NULL, g_free),
	};
}

void sites_clear(struct sites *sites)
{
	g_tree_destroy(sites->by_address);
}

static frame_id code_entry_frame(struct sites *sites, const struct code_entry *entry)
{
	g_autofree char *readable =
		sites->vm ? sites->vm->adapter->code_map_name(entry->name) : NULL;

	return profile_frame(sites->profile, (struct frame){ .name = readable ?: entry->name,
							     .kind = FRAME_MANAGED });
}

static const struct module *module_of(struct sites *sites, const struct mapping *mapping)
{
	const struct segment *segment = mapping->code.segment;

	if (!mapping->code.object)
		return NULL;
	return profile_module(sites->profile, &(struct module){
						      .path = mapping->path,
						      .build_id = mapping->code.object->build_id,
						      .start = segment->span.start,
						      .end = segment->span.end,
						      .file_offset = segment->file_offset,
					      });
}

static frame_id file_frame(struct sites *sites, const struct site *site,
			   const struct mapping *mapping, const char *name)
{
	uint64_t address = site->function.start ?: site->address;

	return profile_frame(sites->profile,
			     (struct frame){
				     .name = name,
				     .kind = site->is_managed ? FRAME_MANAGED : FRAME_NATIVE,
				     .module = module_of(sites, mapping),
				     .address = mapping->code.object ? address - mapping->bias : 0,
			     });
}

static bool name_by_symbol(struct sites *sites, struct site *site, const struct mapping *mapping)
{
	struct symbol symbol;

	if (!mapping->code.object ||
	    !symbol_table_function_at(mapping->code.object->symbols, site->address - mapping->bias,
				      &symbol))
		return false;

	g_autofree char *name =
		site->is_managed
			? sites->vm->adapter->symbol_name(sites->vm, site->address, symbol.name)
			: demangle(symbol.name);

	site->function =
		(struct span){ symbol.span.start + mapping->bias, symbol.span.end + mapping->bias };
	site->frame = file_frame(sites, site, mapping, name);
	return true;
}

static void name_by_code_entry(struct sites *sites, struct site *site,
			       const struct code_entry *entry)
{
	site->is_managed = true;
	site->function = entry->span;
	site->frame = code_entry_frame(sites, entry);
}

static void name_by_place(struct sites *sites, struct site *site, const struct mapping *mapping)
{
	const char *own =
		sites->vm ? sites->vm->adapter->own_symbol(sites->vm, site->address) : NULL;
	g_autofree char *file = g_path_get_basename(mapping->path);
	g_autofree char *place = g_strdup_printf(
		"%s+0x%" PRIx64, file, site->address - mapping->span.start + mapping->file_offset);

	if (mapping->code.object) {
		site->frame = file_frame(sites, site, mapping, own ?: place);
		return;
	}
	/* Some VMs buffer their map, or write it only when asked. */
	site->awaits_name = true;
	site->frame = profile_placeholder(sites->profile,
					  site->is_managed ? FRAME_MANAGED : FRAME_NATIVE);
	if (*mapping->path)
		profile_fill_placeholder(sites->profile, site->frame,
					 file_frame(sites, site, mapping, place));
}

static bool vm_manages(const struct sites *sites, uint64_t address)
{
	struct target_mapping mapping;

	return sites->vm && target_mapping_at(&sites->space->target, address, &mapping) &&
	       sites->vm->adapter->is_managed(sites->vm, &mapping);
}

struct site *sites_at(struct sites *sites, uint64_t address)
{
	struct site *site = g_tree_lookup(sites->by_address, &address);

	if (site)
		return site;

	const struct mapping *mapping = address_space_find(sites->space, address);
	const struct code_entry *entry = code_map_find(sites->code_map, address);

	if (!mapping && !entry)
		return NULL;

	site = g_new(struct site, 1);
	*site = (struct site){ .address = address, .is_managed = vm_manages(sites, address) };
	g_tree_insert(sites->by_address, &site->address, site);
	if (mapping && name_by_symbol(sites, site, mapping))
		return site;
	if (entry)
		name_by_code_entry(sites, site, entry);
	else
		name_by_place(sites, site, mapping);
	return site;
}

enum vm_frame sites_frame_state(struct sites *sites, struct site *site)
{
	if (site->frame_state == VM_FRAME_UNKNOWN && site->function.end)
		site->frame_state =
			sites->vm->adapter->frame_at(sites->vm, site->function, site->address);
	return site->frame_state;
}

static const char *find_entry_name(struct sites *sites, const struct site *site,
				   const char *vm_name)
{
	const struct code_entry *entry = code_map_find(sites->code_map, site->address);
	frame_id frame = entry ? code_entry_frame(sites, entry) : site->frame;
	const char *name = entry ? NULL : vm_name ?: address_space_ifunc_name(sites->space, site->address);

	return name ? profile_text(sites->profile, name)
		    : profile_frame_at(sites->profile, frame)->name;
}

const char *sites_entry_name(struct sites *sites, const struct vm_activity *activity)
{
	struct site *site = sites_at(sites, activity->entry_address);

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

/* A placeholder is kept through anything but the line that names it, or a new file in its place. */
static void forget_named(struct sites *sites, struct span span)
{
	for (struct site *site; (site = first_site_in(sites, span));) {
		span.start = site->address + 1;
		if (!site->awaits_name)
			g_tree_remove(sites->by_address, &site->address);
	}
}

void sites_forget(struct sites *sites, struct span span)
{
	for (struct site *site; (site = first_site_in(sites, span));)
		g_tree_remove(sites->by_address, &site->address);
}

void sites_set_vm(struct sites *sites, struct vm *vm)
{
	if (vm != sites->vm)
		sites_forget(sites, EVERYWHERE);
	sites->vm = vm;
}

void sites_on_code_entry(void *context, const struct code_entry *entry)
{
	struct sites *sites = context;

	if (!entry) {
		forget_named(sites, EVERYWHERE);
		return;
	}
	for (struct site *site; (site = first_site_in(sites, entry->span));) {
		if (site->awaits_name)
			profile_fill_placeholder(sites->profile, site->frame,
						 code_entry_frame(sites, entry));
		g_tree_remove(sites->by_address, &site->address);
	}
}
