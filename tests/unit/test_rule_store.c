#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include "tests/unit/suite.h"
#include "user/base/safe_open.h"
#include "user/source/live.h"
#include "user/unwind/file_rules.h"
#include "user/unwind/rule_store.h"

#define STRIDE 997

static struct binary *open_libc(struct debug_files *files)
{
	Dl_info libc;

	assert_true(dladdr(gnu_get_libc_version(), &libc));

	int fd = open(libc.dli_fname, O_RDONLY);
	struct binary *binary = binary_new(object_open(fd));

	close(fd);
	assert_int_equal(binary_load_names(binary, files, DWARF_UNUSED,
					   (struct object_place){ own_root(), libc.dli_fname }),
			 0);
	return binary;
}

static GArray *sample_rules(struct rule_store *store, struct binary *binary)
{
	GArray *rules = g_array_new(FALSE, FALSE, sizeof(struct unwind_rule));
	struct span code = object_code_at(binary_object(binary), 0, UINT32_MAX)->span;

	for (uint64_t address = code.start; address < code.end; address += STRIDE) {
		struct unwind_rule rule = rule_store_find(store, file_rules_of(binary), address);

		g_array_append_val(rules, rule);
	}
	return rules;
}

/* Each opening of libc counts as another file, until the arena has gone round. */
static void rules_stay_right_through_eviction(void **state)
{
	static struct rule_arena arena;
	g_autoptr(GPtrArray) no_folders = g_ptr_array_new();
	struct live *live = live_new(NULL);
	struct debug_files *files;

	assert_int_equal(debug_files_new(&(struct debug_options){ no_folders }, &files), 0);
	live_machine(live)->arena = &arena;

	struct rule_store *store = rule_store_new(live_machine(live));
	struct binary *first = open_libc(files);
	g_autoptr(GArray) expected = sample_rules(store, first);

	for (int files_left = 10; files_left; files_left -= arena.rows[MAX_ROWS - 1].rule != 0) {
		struct binary *other = open_libc(files);
		g_autoptr(GArray) of_other = sample_rules(store, other);
		g_autoptr(GArray) again = sample_rules(store, first);

		assert_memory_equal(of_other->data, expected->data,
				    expected->len * sizeof(struct unwind_rule));
		assert_memory_equal(again->data, expected->data,
				    expected->len * sizeof(struct unwind_rule));
		binary_free(other);
	}
	binary_free(first);
	rule_store_free(store);
	debug_files_free(files);
	live_free(live);
}

SUITE(cmocka_unit_test(rules_stay_right_through_eviction))
