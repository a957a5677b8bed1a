#include "user/profile/profile.h"

#include "user/base/text.h"

/* A capture of many processes could otherwise repeat one kind of note without end. */
#define MAX_LINES 50

const char *const label_keys[] = { "process",  "thread", "vm",	     "vm_tag",
				   "vm_entry", "cgroup", "container" };

const struct flaw_description flaw_descriptions[FLAW_COUNT] = {
	[FLAW_RING_FULL] = { LOST_FRAME, "the profiler fell behind and its buffer was full" },
	[FLAW_TOO_DEEP] = { TRUNCATED_FRAME, "the stack is deeper than the limit" },
	[FLAW_NO_RULE] = { TRUNCATED_FRAME, "the code has no usable unwind data" },
	[FLAW_BROKEN_CHAIN] = { TRUNCATED_FRAME, "the chain of frames breaks before the root" },
	[FLAW_UNREADABLE] = { TRUNCATED_FRAME, "a page of the stack is not in memory" },
	[FLAW_PAST_COPY] = { TRUNCATED_FRAME, "new code was met, and the stack outran its copy" },
	[FLAW_STALE_RULES] = { TRUNCATED_FRAME, "its unwind rules had just been replaced" },
	[FLAW_STACK_UNAVAILABLE] = { TRUNCATED_FRAME, "the kernel did not deliver the stack" },
	[FLAW_UNKNOWN_PROGRAM] = { TRUNCATED_FRAME, "the program's mappings could not be learned" },
	[FLAW_NATIVE_GAP] = { GAP_FRAME, "native frames above managed code could not be unwound" },
	[FLAW_CALLER_GAP] = { GAP_FRAME, "the direct caller of a frameless function is unknown" },
	[FLAW_UNPLACED] = { GAP_FRAME, "the interpreter's own native frame was not found" },
	[FLAW_LOST_IN_FILE] = { LOST_FRAME, "the file does not say why" },
	[FLAW_TRUNCATED_IN_FILE] = { TRUNCATED_FRAME, "the file does not say why" },
	[FLAW_GAP_IN_FILE] = { GAP_FRAME, "the file does not say why" },
	[FLAW_32_BITS] = { TRUNCATED_FRAME, "the stack of a 32-bit process is not unwound" },
	[FLAW_SKIPPED] = { LOST_FRAME, "the kernel's clock could not keep the rate" },
};

struct profile_index {
	GHashTable *texts; /* raw to safe */
	GStringChunk *safe_texts;
	GHashTable *modules;
	GHashTable *lines;
	GHashTable *frames; /* struct frame to its id plus one */
	GHashTable *stacks;
	GByteArray *probe; /* room for a stack to look up */
};

static unsigned hash_frame(const void *key)
{
	const struct frame *frame = key;

	return g_direct_hash(frame->name) * 31 + g_direct_hash(frame->module) +
	       g_direct_hash(frame->line);
}

static gboolean equal_frames(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return a->name == b->name && a->kind == b->kind && a->module == b->module &&
	       a->line == b->line;
}

static unsigned hash_module(const void *module)
{
	return g_direct_hash(((const struct module *)module)->path) +
	       ((const struct module *)module)->start;
}

static gboolean equal_modules(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct module));
}

static unsigned hash_line(const void *key)
{
	const struct source_line *line = key;

	return (g_direct_hash(line->function) * 31 + line->number) * 31 +
	       g_direct_hash(line->file) + g_direct_hash(line->inlined_into);
}

static gboolean equal_lines(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct source_line));
}

static unsigned hash_stack(const void *key)
{
	const struct stack *stack = key;
	unsigned hash = stack->labels.pid;

	for (int i = 0; i < TEXT_LABEL_COUNT; i++)
		hash = hash * 31 + g_direct_hash(stack->labels.texts[i]);
	for (uint32_t i = 0; i < stack->depth; i++)
		hash = (hash ^ stack->frames[i]) * 0x01000193;
	return hash;
}

static gboolean equal_stacks(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;

	return a->depth == b->depth && !memcmp(&a->labels, &b->labels, sizeof(a->labels)) &&
	       !memcmp(a->frames, b->frames, a->depth * sizeof(frame_id));
}

struct profile *profile_new(void)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		.quantity = "samples",
		.unit = "count",
		.title = "",
		.frames = g_array_new(FALSE, FALSE, sizeof(struct frame)),
		.modules = g_ptr_array_new_with_free_func(g_free),
		.stacks = g_ptr_array_new_with_free_func(g_free),
		.vms = g_ptr_array_new_with_free_func(g_free),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.index = g_new(struct profile_index, 1),
	};
	*profile->index = (struct profile_index){
		.texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.safe_texts = g_string_chunk_new(16384),
		.modules = g_hash_table_new(hash_module, equal_modules),
		.lines = g_hash_table_new_full(hash_line, equal_lines, g_free, NULL),
		.frames = g_hash_table_new_full(hash_frame, equal_frames, g_free, NULL),
		.stacks = g_hash_table_new(hash_stack, equal_stacks),
		.probe = g_byte_array_new(),
	};
	return profile;
}

void profile_free(struct profile *profile)
{
	struct profile_index *index = profile->index;

	g_hash_table_unref(index->texts);
	g_string_chunk_free(index->safe_texts);
	g_hash_table_unref(index->modules);
	g_hash_table_unref(index->lines);
	g_hash_table_unref(index->frames);
	g_hash_table_unref(index->stacks);
	g_byte_array_unref(index->probe);
	g_free(index);
	g_array_unref(profile->frames);
	g_ptr_array_unref(profile->modules);
	g_ptr_array_unref(profile->stacks);
	g_ptr_array_unref(profile->vms);
	g_ptr_array_unref(profile->notes);
	g_free(profile);
}

struct profile *profile_detach(struct profile *profile)
{
	struct profile *other = profile_new(), empty = *other;

	*other = *profile;
	*profile = empty;
	profile->period = other->period;
	profile->shows_inlines = other->shows_inlines;
	profile->title = profile_text(profile, other->title);
	return other;
}

const char *profile_text(struct profile *profile, const char *raw)
{
	struct profile_index *index = profile->index;
	char *text = raw ? g_hash_table_lookup(index->texts, raw) : NULL;

	if (raw && !text) {
		g_autofree char *safe = text_frame_name(raw);

		text = g_string_chunk_insert_const(index->safe_texts, safe);
		g_hash_table_insert(index->texts, g_strdup(raw), text);
	}
	return text;
}

const struct module *profile_module(struct profile *profile, const struct module *raw)
{
	struct module key = *raw;

	key.path = profile_text(profile, raw->path);
	key.build_id = profile_text(profile, raw->build_id);

	struct module *module = g_hash_table_lookup(profile->index->modules, &key);

	if (!module) {
		module = g_memdup2(&key, sizeof(key));
		g_hash_table_add(profile->index->modules, module);
		g_ptr_array_add(profile->modules, module);
	}
	return module;
}

const struct source_line *profile_line(struct profile *profile, struct source_line key)
{
	key.function = profile_text(profile, key.function);
	key.file = profile_text(profile, key.file);

	struct source_line *line = g_hash_table_lookup(profile->index->lines, &key);

	if (!line) {
		line = g_memdup2(&key, sizeof(key));
		g_hash_table_add(profile->index->lines, line);
	}
	return line;
}

static frame_id append_frame(struct profile *profile, struct frame frame)
{
	g_array_append_val(profile->frames, frame);
	return profile->frames->len - 1;
}

frame_id profile_frame(struct profile *profile, struct frame frame)
{
	frame.name = profile_text(profile, frame.name);

	frame_id known = GPOINTER_TO_UINT(g_hash_table_lookup(profile->index->frames, &frame));

	if (known)
		return known - 1;

	frame_id id = append_frame(profile, frame);

	g_hash_table_insert(profile->index->frames, g_memdup2(&frame, sizeof(frame)),
			    GUINT_TO_POINTER(id + 1));
	return id;
}

frame_id profile_provisional_frame(struct profile *profile, struct frame frame)
{
	frame.name = profile_text(profile, frame.name);
	return append_frame(profile, frame);
}

void profile_revise_frame(struct profile *profile, frame_id draft, struct frame frame)
{
	frame.name = profile_text(profile, frame.name);
	g_array_index(profile->frames, struct frame, draft) = frame;
}

void profile_add(struct profile *profile, const struct labels *labels, const frame_id *frames,
		 uint32_t depth, uint64_t count)
{
	size_t size = sizeof(struct stack) + depth * sizeof(frame_id);
	struct stack *probe = (void *)g_byte_array_set_size(profile->index->probe, size)->data;

	*probe = (struct stack){ .labels = *labels, .depth = depth };
	memcpy(probe->frames, frames, depth * sizeof(frame_id));

	struct stack *stack = g_hash_table_lookup(profile->index->stacks, probe);

	if (!stack) {
		stack = g_memdup2(probe, size);
		g_hash_table_add(profile->index->stacks, stack);
		g_ptr_array_add(profile->stacks, stack);
	}
	stack->count += count;
	profile->total += count;
	for (int flaw = 0; labels->flaws && flaw < FLAW_COUNT; flaw++)
		profile->flawed[flaw] += labels->flaws >> flaw & 1 ? count : 0;
}

void profile_say(GPtrArray *lines, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *line = text_printable(lines->len < MAX_LINES ? raw : "(and more)");

	if (!g_ptr_array_find_with_equal_func(lines, line, g_str_equal, NULL))
		g_ptr_array_add(lines, g_steal_pointer(&line));
}

static const char *name_at(const struct profile *profile, const struct stack *stack, uint32_t depth)
{
	return depth < stack->depth ? profile_frame_at(profile, stack->frames[depth])->name : NULL;
}

uint32_t profile_common_depth(const struct profile *profile, const struct stack *a,
			      const struct stack *b)
{
	uint32_t depth = 0;

	while (depth < a->depth && name_at(profile, a, depth) == name_at(profile, b, depth))
		depth++;
	return depth;
}

static int compare_stacks(const void *left, const void *right, void *profile)
{
	const struct stack *a = *(struct stack *const *)left, *b = *(struct stack *const *)right;
	uint32_t depth = profile_common_depth(profile, a, b);

	return g_strcmp0(name_at(profile, a, depth), name_at(profile, b, depth));
}

GPtrArray *profile_sorted_stacks(const struct profile *profile)
{
	GPtrArray *sorted = g_ptr_array_sized_new(profile->stacks->len);

	g_ptr_array_extend(sorted, profile->stacks, NULL, NULL);
	g_ptr_array_sort_with_data(sorted, compare_stacks, (void *)profile);
	return sorted;
}
