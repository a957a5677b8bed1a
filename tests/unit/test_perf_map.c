#include <unistd.h>

#include "tests/unit/plain_file.h"
#include "tests/unit/suite.h"
#include "vmmap/codemap/perf_map.h"

static void ignore(void *context, const struct code_entry *entry)
{
}

static struct perf_map *read_all(const char *text, size_t size)
{
	struct perf_map *map =
		perf_map_new(plain_file(file_holding(text, size)), fresh_budget(), ignore, NULL);

	perf_map_advance(map, size);
	return map;
}

static const char *name_at(const struct perf_map *map, uint64_t address)
{
	const struct code_entry *entry = perf_map_find(map, address);

	return entry ? entry->name : "";
}

static void a_line_counts_once_the_size_passes_its_end(void **state)
{
	static const char text[] = "100 20 old\n110 4 new\n";
	struct perf_map *map = perf_map_new(plain_file(file_holding(text, strlen(text))),
					    fresh_budget(), ignore, NULL);

	for (size_t size = 0; size <= strlen(text); size++) {
		perf_map_advance(map, size);
		assert_string_equal(name_at(map, 0x110), size < 11   ? ""
							 : size < 21 ? "old"
								     : "new");
		assert_int_equal(perf_map_faults(map).ends_mid_line,
				 size && text[size - 1] != '\n');
	}
	assert_string_equal(name_at(map, 0x114), "old");
	assert_string_equal(name_at(map, 0x120), "");
	perf_map_free(map);
}

static void reads_lines_as_writers_spell_them(void **state)
{
	static const char *const spellings[] = {
		"ab 10 a name\n",
		"0x00000000000000AB 0x0000000000000010 a name\n",
		"ab 10 a name\r\n",
		"\357\273\277ab 10 a name\n",
		"\n\n ab\t10   a name \n\n",
		"ab 10 a name\nab 0 empty\n",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
		struct perf_map *map = read_all(spellings[i], strlen(spellings[i]));

		assert_string_equal(name_at(map, 0xab), "a name");
		assert_int_equal(perf_map_faults(map).malformed_lines, 0);
		perf_map_free(map);
	}
}

static void skips_and_counts_what_is_not_a_line(void **state)
{
	static const char bad[] =
		"10\n10 4\n10 4 \n-10 4 x\n10 4x y\n0x 4 x\n10 ffffffffffffffff wraps\n"
		"10000000000000010 4 huge\n10 4 nul\0inside\n10 4 ";
	g_autoptr(GString) text = g_string_new_len(bad, sizeof(bad) - 1);

	for (int i = 0; i < 3 * PERF_MAP_MAX_LINE; i++)
		g_string_append_c(text, 'x');
	g_string_append(text, "\n20 4 good\n");

	struct perf_map *map = read_all(text->str, text->len);

	assert_int_equal(perf_map_faults(map).malformed_lines, 10);
	assert_string_equal(name_at(map, 0x10), "");
	assert_string_equal(name_at(map, 0x20), "good");
	perf_map_free(map);
}

static void tells_a_rewrite_from_an_append(void **state)
{
	int fd = file_holding("10 4 one\n", 9);
	struct perf_map *map = perf_map_new(plain_file(fd), fresh_budget(), ignore, NULL);

	perf_map_advance(map, 9);
	assert_int_equal(write(fd, "20 4 two\n", 9), 9);
	assert_false(perf_map_was_rewritten(map));
	assert_int_equal(pwrite(fd, "10 4 uno\n20 4 dos\n30 4 tres\n", 28, 0), 28);
	assert_true(perf_map_was_rewritten(map));
	perf_map_free(map);
}

static void refuses_a_huge_file_unread(void **state)
{
	struct perf_map *map = read_all("10 4 one\n", 9);

	perf_map_advance(map, PERF_MAP_MAX_BACKLOG + 10);
	assert_non_null(perf_map_faults(map).over_limit);
	assert_string_equal(name_at(map, 0x10), "");
	perf_map_free(map);
}

static void names_past_the_budget_end_the_map_and_are_given_back(void **state)
{
	static const char text[] = "10 4 one\n20 4 two\n30 4 three\n";
	const uint64_t others = 256 * 1024 * 1024 - 400;
	struct budget *budget = fresh_budget();
	struct perf_map *map =
		perf_map_new(plain_file(file_holding(text, strlen(text))), budget, ignore, NULL);

	assert_int_equal(budget_spend(budget, EXPENSE_CODE_NAMES, others), 0);
	perf_map_advance(map, 18);
	assert_string_equal(name_at(map, 0x20), "two");
	perf_map_advance(map, strlen(text));
	assert_string_equal(perf_map_faults(map).over_limit, "its names take too much memory");
	assert_string_equal(name_at(map, 0x20), "");
	assert_int_equal(budget_spent(budget, EXPENSE_CODE_NAMES), others);
	perf_map_free(map);
}

static void a_map_is_not_read_past_the_budget(void **state)
{
	struct budget *budget = fresh_budget();
	struct perf_map *map =
		perf_map_new(plain_file(file_holding("10 4 one\n", 9)), budget, ignore, NULL);

	assert_int_equal(budget_spend(budget, EXPENSE_CODE_MAP_READS, 1024 * 1024 * 1024), 0);
	perf_map_advance(map, 9);
	assert_string_equal(perf_map_faults(map).over_limit, "it grows or is rewritten too fast");
	perf_map_free(map);
}

static void at_any_size_the_last_whole_line_wins(void **state)
{
	enum {
		LINES = 200,
		ADDRESSES = 64,
		LINE_SIZE = sizeof("00 0 000\n") - 1
	};

	for (unsigned seed = 0; seed < 30; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GString) text = g_string_new(NULL);
		struct span spans[LINES];

		for (int i = 0; i < LINES; i++) {
			int start = g_rand_int_range(random, 0, ADDRESSES),
			    size = g_rand_int_range(random, 0, 16);

			spans[i] = (struct span){ start, start + size };
			g_string_append_printf(text, "%02x %x %03d\n", start, size, i);
		}

		struct perf_map *map = perf_map_new(plain_file(file_holding(text->str, text->len)),
						    fresh_budget(), ignore, NULL);

		for (size_t size = 0; size <= text->len; size += g_rand_int_range(random, 1, 40)) {
			perf_map_advance(map, size);
			for (uint64_t address = 0; address < ADDRESSES; address++) {
				const char *name = name_at(map, address);
				long last = (long)(size / LINE_SIZE) - 1;

				while (last >= 0 && !span_contains(spans[last], address))
					last--;
				assert_int_equal(*name ? strtol(name, NULL, 10) : -1, last);
			}
		}
		perf_map_free(map);
	}
}

SUITE(cmocka_unit_test(at_any_size_the_last_whole_line_wins),
      cmocka_unit_test(a_line_counts_once_the_size_passes_its_end),
      cmocka_unit_test(reads_lines_as_writers_spell_them),
      cmocka_unit_test(skips_and_counts_what_is_not_a_line),
      cmocka_unit_test(tells_a_rewrite_from_an_append),
      cmocka_unit_test(refuses_a_huge_file_unread),
      cmocka_unit_test(names_past_the_budget_end_the_map_and_are_given_back),
      cmocka_unit_test(a_map_is_not_read_past_the_budget))
