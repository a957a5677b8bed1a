/*
 * .eh_frame is asked first, then .debug_frame, then the instructions themselves. What none of them
 * explains is followed by frame pointer, and marked as a guess.
 */
#include "user/unwind/file_rules.h"

#include <sys/resource.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/symbol/dwarf_file.h"
#include "user/unwind/cfi.h"
#include "user/unwind/undescribed.h"

/* Real chunks take a hundredth of these. A crafted row can take any time and memory in libdw. */
#define MAX_CHUNK_TIME (SECOND / 2)
#define MAX_CHUNK_MEMORY (256 * 1024 * 1024)

#define MAX_WHOLE_FILE_SIZE (128 * 1024 * 1024)
#define MAX_FOLLOWED_SIZE (256 * 1024)
#define MIN_CHECKED_ROW_SIZE 32
/* The dynamic linker's entry point has no unwind data. */
#define ENTRY_CODE_SIZE 64
#define FUNCTION_ALIGNMENT 16

struct file_rules {
	struct binary *binary;
	uint32_t id;
	bool *is_closed; /* shared with the watchers */
	Dwarf_CFI *eh_frame, *debug_frame;
	Elf *whole_file; /* or NULL */
	struct dwarf_file dwarf;
	struct span entry, lazy_plt;
	struct span followed; /* the code that was followed last */
	struct unwind_rule *followed_rules;
	uint8_t chunk_code[CHUNK_SIZE + CODE_WINDOW]; /* of the chunk at hand */
	bool is_go, is_too_slow;
};

static void free_rules(void *item)
{
	struct file_rules *rules = item;

	*rules->is_closed = true;
	g_rc_box_release(rules->is_closed);
	dwarf_cfi_end(rules->eh_frame);
	elf_end(rules->whole_file);
	dwarf_file_close(&rules->dwarf);
	g_free(rules->followed_rules);
	g_free(rules);
}

static bool has_debug_frame(const struct object *object)
{
	return object && object_has_section(object, ".debug_frame");
}

static bool is_readable(const struct object *object, const char *section)
{
	return !object_has_section(object, section) ||
	       object_section(object, section, &(GElf_Shdr){ 0 });
}

/* With only a segment to go by, libdw reads all of a file, and libelf leaks what it read before. */
static Elf *read_for_its_segment(const struct object *object)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(object->elf, i, &header); i++) {
		if (header.p_type != PT_GNU_EH_FRAME ||
		    object->when_opened.st_size > MAX_WHOLE_FILE_SIZE)
			continue;

		Elf *elf = elf_begin(object->fd, ELF_C_READ, NULL);

		elf_rawfile(elf, NULL);
		return elf;
	}
	return NULL;
}

static struct file_rules *create(struct binary *binary)
{
	static uint32_t last_id;
	const struct object *object = binary->object;
	struct file_rules *rules = g_new(struct file_rules, 1);
	GElf_Shdr section;
	GElf_Ehdr header;

	*rules = (struct file_rules){
		.binary = binary,
		.id = ++last_id,
		.is_closed = g_rc_box_new0(bool),
		.is_go = object_has_section(object, ".note.go.buildid") ||
			 object_has_section(object, ".gopclntab"),
	};
	if (gelf_getehdr(object->elf, &header) && header.e_entry)
		rules->entry = (struct span){ header.e_entry, header.e_entry + ENTRY_CODE_SIZE };
	if (object_section(object, ".plt", &section))
		rules->lazy_plt =
			(struct span){ section.sh_addr, section.sh_addr + section.sh_size };
	if (!binary->has_names || !object_is_unchanged(object))
		return rules;

	const struct object *debug =
		has_debug_frame(binary->debug_file) ? binary->debug_file : object;

	if (!object_has_section(object, ".eh_frame"))
		rules->whole_file = read_for_its_segment(object);
	if (is_readable(object, ".eh_frame") && is_readable(object, ".eh_frame_hdr"))
		rules->eh_frame = dwarf_getcfi_elf(
			object_has_section(object, ".eh_frame") ? object->elf : rules->whole_file);
	if (has_debug_frame(debug) && dwarf_file_open(&rules->dwarf, debug))
		rules->debug_frame = dwarf_getcfi(rules->dwarf.dwarf);
	return rules;
}

uint32_t file_rules_id(const struct file_rules *rules)
{
	return rules->id;
}

bool *file_rules_watch(const struct file_rules *rules)
{
	return g_rc_box_acquire(rules->is_closed);
}

static struct unwind_rule by_frame_pointer(uint8_t flags)
{
	return (struct unwind_rule){ .kind = RULE_FRAME_POINTER, .flags = flags };
}

/* Leaves `rule` alone unless the code's paths, from its first byte, give one for `address`. */
static void follow_code(struct file_rules *rules, struct span code, uint64_t address,
			struct unwind_rule *rule, uint64_t *end)
{
	size_t size = code.end - code.start, at = address - code.start;

	if (size > MAX_FOLLOWED_SIZE)
		return;
	if (memcmp(&code, &rules->followed, sizeof(code)) != 0) {
		g_autofree uint8_t *bytes = g_malloc(size);

		g_free(rules->followed_rules);
		rules->followed = code;
		rules->followed_rules =
			object_read_constant(rules->binary->object, code.start, bytes, size)
				? code_flow_rules(bytes, size)
				: NULL;
	}

	const struct unwind_rule *found = rules->followed_rules;
	size_t next = at + 1;

	if (!found)
		return;
	while (next < size && !memcmp(&found[next], &found[at], sizeof(*found)))
		next++;
	*end = code.start + next;
	if (found[at].kind != RULE_MISSING)
		*rule = found[at];
}

static bool described(const struct file_rules *rules, uint64_t address, struct unwind_rule *rule,
		      struct span *row)
{
	return cfi_rule_at(rules->eh_frame, address, rule, row) ||
	       cfi_rule_at(rules->debug_frame, address, rule, row);
}

static struct unwind_rule rule_without_symbol(struct file_rules *rules, uint64_t address,
					      uint64_t *end)
{
	uint64_t last_before_aligned = address | (FUNCTION_ALIGNMENT - 1), unused;
	struct unwind_rule rule = by_frame_pointer(IS_GUESS);
	struct span code;

	if (rules->binary->has_names &&
	    symbol_table_unsized_before(rules->binary->symbols, address, &code))
		follow_code(rules, code, address, &rule, &unused);
	/* Asking libdw about each byte between two functions would be slow. */
	else if (is_padding(rules->chunk_code + address % CHUNK_SIZE,
			    last_before_aligned - address))
		*end = MAX(*end, last_before_aligned);
	return rule.kind != RULE_CFA && span_contains(rules->entry, address)
		       ? (struct unwind_rule){ RULE_ROOT }
		       : rule;
}

static struct unwind_rule rule_without_cfi(struct file_rules *rules, uint64_t address,
					   uint64_t *end)
{
	struct unwind_rule unused,
		rule = span_contains(rules->lazy_plt, address)
			       ? rule_in_plt(address - rules->lazy_plt.start)
			       : rule_by_sight(rules->chunk_code + address % CHUNK_SIZE, address);
	uint8_t prologue[CODE_WINDOW];
	struct symbol function;
	struct span row;
	bool has_symbol = rule.kind != RULE_CFA &&
			  binary_function_at(rules->binary, address, &function) &&
			  function.span.end > function.span.start + 1;

	*end = has_symbol && rule.kind == RULE_SIGNAL ? function.span.end : address + 1;
	if (rule.kind != RULE_MISSING)
		return rule;
	if (!has_symbol)
		return rule_without_symbol(rules, address, end);

	uint64_t limit = MIN(function.span.end, address + CHUNK_SIZE);

	rule = by_frame_pointer(IS_GUESS);
	follow_code(rules, function.span, address, &rule, &limit);
	if (rule.kind == RULE_FRAME_POINTER &&
	    object_read_constant(rules->binary->object, function.span.start, prologue,
				 sizeof(prologue)) &&
	    frame_pointer_misleads(prologue))
		rule = (struct unwind_rule){ RULE_UNUSABLE };
	/* One function can have several ranges of unwind data, as clone has. */
	while (*end < limit && !described(rules, *end, &unused, &row))
		++*end;
	return rule;
}

/*
 * Hand-written assembly, such as libc's multi-precision arithmetic, may declare a function and then
 * say nothing of its pushes. Its one row then claims that it never leaves the state of its entry.
 */
static void check_idle_row(struct file_rules *rules, struct span row, uint64_t address,
			   struct unwind_rule *rule, uint64_t *end)
{
	struct unwind_rule first;
	struct span first_row;

	/* After DW_CFA_restore_state, libdw gives the start of some earlier row. */
	if (row.end - row.start >= MIN_CHECKED_ROW_SIZE &&
	    !memcmp(rule, &rule_at_entry, sizeof(*rule)) &&
	    described(rules, row.start, &first, &first_row) && first_row.end == row.end)
		follow_code(rules, row, address, rule, end);
}

static bool is_among(const char *symbol, const char *const *names)
{
	for (; *names; names++) {
		size_t length = strlen(*names);

		if (!strncmp(symbol, *names, length) &&
		    (!symbol[length] || !strcmp(symbol + length, ".abi0")))
			return true;
	}
	return false;
}

/* Go's rows do not say where rbp is saved, and know nothing of its moves between stacks. */
static struct unwind_rule rule_for_go(struct file_rules *rules, uint64_t address, uint64_t *end)
{
	/* Above these the chain is stale: it is that of a goroutine or thread that has moved on. */
	static const char *const roots[] = { "runtime.mstart", "runtime.mcall", "runtime.morestack",
					     "runtime.rt0_go", NULL };
	/* These call on one stack while rbp stays on another. */
	static const char *const switches[] = {
		"runtime.systemstack", "runtime.asmcgocall", "runtime.cgocallback",
		"runtime.nanotime1",   "time.now",	     NULL
	};
	struct unwind_rule rule = { 0 }, result = by_frame_pointer(NULL_FP_IS_ROOT);
	struct symbol function;
	struct span row;

	*end = address + 1;
	if (!binary_function_at(rules->binary, address, &function))
		return result;
	*end = function.span.end;
	if (cfi_rule_at(rules->debug_frame, address, &rule, &row))
		*end = row.end;
	else
		follow_code(rules, function.span, address, &rule, end);

	bool is_frameless = rule.kind == RULE_CFA && rule.cfa_offset == rule_at_entry.cfa_offset;

	result.flags |= is_frameless ? LEAF_IS_FRAMELESS : 0;

	if (is_among(function.name, roots))
		return (struct unwind_rule){ .kind = RULE_ROOT };
	/* With no frame of its own, as before Go 1.21, it hides its caller. */
	if (is_among(function.name, switches))
		result.flags |= SWITCHES_STACKS | (is_frameless ? IS_GUESS : 0);
	return result;
}

static struct unwind_rule rule_at(struct file_rules *rules, uint64_t address, uint64_t *end)
{
	struct unwind_rule rule;
	struct span row;

	if (rules->is_go && !cfi_rule_at(rules->eh_frame, address, &rule, &row))
		return rule_for_go(rules, address, end);
	if (!described(rules, address, &rule, &row))
		return rule_without_cfi(rules, address, end);
	*end = row.end;
	check_idle_row(rules, row, address, &rule, end);
	return rule;
}

static struct rlimit limit_memory(void)
{
	g_autofree char *statm = NULL;
	struct rlimit before, limit;

	getrlimit(RLIMIT_DATA, &before);
	limit = before;
	if (g_file_get_contents("/proc/self/statm", &statm, NULL,
				NULL)) /* begins with all its pages */
		limit.rlim_cur = MIN(limit.rlim_cur,
				     strtoull(statm, NULL, 10) * getpagesize() + MAX_CHUNK_MEMORY);
	setrlimit(RLIMIT_DATA, &limit);
	return before;
}

struct file_rules *file_rules_of(struct binary *binary)
{
	struct file_rules *rules = g_datalist_get_data(&binary->memos, "unwind rules");

	if (rules)
		return rules;
	rules = create(binary);
	g_datalist_set_data_full(&binary->memos, "unwind rules", rules, free_rules);
	return rules;
}

static void append(GArray *rows, struct chunk_row row)
{
	if (!rows->len || memcmp(&g_array_index(rows, struct chunk_row, rows->len - 1).rule,
				 &row.rule, sizeof(row.rule)) != 0)
		g_array_append_val(rows, row);
}

GArray *file_rules_chunk(struct file_rules *rules, uint32_t number)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct chunk_row));
	uint64_t start = (uint64_t)number * CHUNK_SIZE;
	/* The second clock is the fair one, and the first is much cheaper to read. */
	int64_t started = clock_now(CLOCK_MONOTONIC);
	int64_t deadline = clock_now(CLOCK_THREAD_CPUTIME_ID) + MAX_CHUNK_TIME;
	struct rlimit memory = limit_memory();

	object_read_code(rules->binary->object, start, rules->chunk_code,
			 sizeof(rules->chunk_code));
	for (uint64_t at = start, end; at < start + CHUNK_SIZE; at = end) {
		struct chunk_row row = { at - start, { .kind = RULE_UNUSABLE } };

		if (clock_now(CLOCK_MONOTONIC) > started + MAX_CHUNK_TIME &&
		    clock_now(CLOCK_THREAD_CPUTIME_ID) > deadline)
			rules->is_too_slow = true;
		end = UINT64_MAX;
		if (!rules->is_too_slow)
			row.rule = rule_at(rules, at, &end);
		append(rows, row);
	}
	setrlimit(RLIMIT_DATA, &memory);
	return rows;
}
