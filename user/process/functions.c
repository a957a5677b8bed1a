#include "user/process/functions.h"

#include "user/process/code_frame.h"

#define MAX_FUNCTIONS 32768
#define MAX_CACHED_FRAMES 65536

static unsigned hash_key(const void *key)
{
	return ((const struct function_key *)key)->serial;
}

static gboolean equal_keys(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct function_key));
}

static unsigned hash_frame(const void *key)
{
	const struct interpreted_frame *frame = key;

	return frame->pc + frame->serial * 0x9e3779b1;
}

static gboolean equal_frames(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct interpreted_frame));
}

void functions_clear(struct functions *functions)
{
	g_queue_clear(&functions->keys);
	g_clear_pointer(&functions->by_key, g_hash_table_unref);
	g_clear_pointer(&functions->frames, g_hash_table_unref);
}

static struct vm_function_copy copy_in(const struct function_record *record)
{
	struct vm_function_copy copy = { .address = record->key.address };
	const uint8_t *part = (const uint8_t *)(record + 1);

	for (size_t i = 0; i < G_N_ELEMENTS(copy.parts); part += record->sizes[i++]) {
		copy.parts[i] = part;
		copy.sizes[i] = record->sizes[i];
	}
	return copy;
}

void functions_add(struct functions *functions, const struct vm *vm,
		   const struct function_record *record)
{
	if (!functions->by_key) {
		functions->by_key =
			g_hash_table_new_full(hash_key, equal_keys, g_free, code_entry_release);
		functions->frames = g_hash_table_new_full(hash_frame, equal_frames, g_free, NULL);
	}

	struct vm_function_copy copy = copy_in(record);
	struct code_entry *entry = g_hash_table_contains(functions->by_key, &record->key)
					   ? NULL
					   : vm->adapter->read_function(vm, &copy);

	if (!entry)
		return;
	g_queue_push_tail(&functions->keys, g_memdup2(&record->key, sizeof(record->key)));
	g_hash_table_insert(functions->by_key, g_queue_peek_tail(&functions->keys), entry);
	if (functions->keys.length > MAX_FUNCTIONS) {
		struct function_key *oldest = g_queue_pop_head(&functions->keys);

		sampler_forget_function(functions->sampler, oldest);
		g_hash_table_remove(functions->by_key, oldest);
	}
}

static frame_id unknown_frame(const struct functions *functions)
{
	return profile_frame(functions->sites->profile,
			     (struct frame){ .name = UNKNOWN_FRAME, .kind = FRAME_MANAGED });
}

frame_id functions_frame(struct functions *functions, uint32_t vm_id,
			 struct interpreted_frame frame)
{
	void *id;

	if (!frame.function)
		return sites_bytecode_frame(functions->sites, frame.pc);
	if (!functions->by_key)
		return unknown_frame(functions);
	if (g_hash_table_lookup_extended(functions->frames, &frame, NULL, &id))
		return GPOINTER_TO_UINT(id);

	const struct code_entry *entry = g_hash_table_lookup(
		functions->by_key, &(struct function_key){ frame.function, frame.serial, vm_id });

	if (!entry)
		return unknown_frame(functions);
	if (g_hash_table_size(functions->frames) == MAX_CACHED_FRAMES)
		functions_forget_frames(functions);
	id = GUINT_TO_POINTER(code_frame(functions->sites->profile, NULL, entry, frame.pc));
	g_hash_table_insert(functions->frames, g_memdup2(&frame, sizeof(frame)), id);
	return GPOINTER_TO_UINT(id);
}

void functions_forget_frames(struct functions *functions)
{
	if (functions->frames)
		g_hash_table_remove_all(functions->frames);
}
