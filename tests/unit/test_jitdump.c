#include <unistd.h>

#include "tests/unit/suite.h"
#include "user/names/late_names.h"
#include "vmmap/codemap/jitdump.h"

static GByteArray *file;

#define PUT(type, ...)                                                                             \
	g_byte_array_append(file, (const uint8_t *)(type[]){ __VA_ARGS__ },                        \
			    sizeof((type[]){ __VA_ARGS__ }))

static void put_text(const char *text)
{
	g_byte_array_append(file, (const uint8_t *)text, strlen(text) + 1);
}

static void put_load(uint64_t time, uint64_t address, const char *name)
{
	PUT(uint32_t, 0, 56 + strlen(name) + 1);
	PUT(uint64_t, time, 0, address, address, 0x20, 0);
	put_text(name);
}

static void ignore(void *context, const struct code_entry *entry)
{
}

/* "first" with two lines at 10, moved at 20; "other" takes its old place at 30. */
static int put_story(void **state)
{
	file = g_byte_array_new();
	PUT(uint32_t, 0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0);
	PUT(uint32_t, 2, 32 + 16 + 5 + 16 + 2);
	PUT(uint64_t, 10, 0x100, 2, 0x140, 7);
	put_text("a.js");
	PUT(uint64_t, 0x150, 9);
	put_text("\xff");
	put_load(10, 0x100, "first");
	PUT(uint32_t, 1, 64);
	PUT(uint64_t, 20, 0, 0, 0x100, 0x200, 0x20, 0);
	put_load(30, 0x100, "other");
	return 0;
}

static int free_story(void **state)
{
	g_byte_array_unref(file);
	return 0;
}

static const char *name_at(struct jitdump *dump, uint64_t time, uint64_t address)
{
	jitdump_refresh(dump);
	jitdump_advance(dump, time);
	return jitdump_find(dump, address) ? jitdump_find(dump, address)->name : "";
}

static void code_has_its_name_and_lines_from_its_time_on(void **state)
{
	struct jitdump *dump = jitdump_new(file_holding(file->data, file->len), 0x40, ignore, NULL);

	assert_string_equal(name_at(dump, 9, 0x100), "");
	assert_string_equal(name_at(dump, 10, 0x11f), "first");
	assert_string_equal(name_at(dump, 25, 0x100), "");
	assert_string_equal(name_at(dump, 25, 0x200), "first");
	assert_int_equal(code_entry_line_at(jitdump_find(dump, 0x200), 0x20f)->number, 7);
	assert_int_equal(code_entry_line_at(jitdump_find(dump, 0x200), 0x210)->number, 9);
	assert_string_equal(code_entry_line_at(jitdump_find(dump, 0x200), 0x210)->file, "a.js");
	assert_string_equal(name_at(dump, 30, 0x100), "other");
	assert_int_equal(jitdump_faults(dump).malformed_records, 0);
	assert_false(jitdump_faults(dump).ends_mid_record);
	jitdump_free(dump);
}

static void a_dump_may_end_anywhere_and_then_grow(void **state)
{
	for (size_t size = 0; size < file->len; size++) {
		int fd = file_holding(file->data, size);
		struct jitdump *dump = jitdump_new(fd, 0x40, ignore, NULL);

		assert_string_not_equal(name_at(dump, 99, 0x100), "other");
		assert_null(jitdump_faults(dump).refusal);
		assert_true(size + 1 < file->len || jitdump_faults(dump).ends_mid_record);
		assert_int_equal(pwrite(fd, file->data, file->len, 0), file->len);
		assert_string_equal(name_at(dump, 99, 0x100), "other");
		assert_string_equal(name_at(dump, 99, 0x200), "first");
		jitdump_free(dump);
	}
}

static void record_rename(void *names, frame_id draft, uint64_t address,
			  const struct code_entry *entry)
{
	((char *)names)[draft] = (char)(entry ? entry->name[0] : '?');
}

static void a_late_record_names_only_the_ticks_after_it(void **state)
{
	const uint64_t second = 1000000000;
	struct late_names late = { 0 };
	char names[] = "----";

	for (frame_id draft = 0; draft < 4; draft++) {
		assert_true(late_names_move_to(&late, (draft + 1) * second, true));
		late_names_add(&late, 0x100, draft);
		assert_false(late_names_move_to(&late, (draft + 1) * second + 2, true));
	}
	for (int i = 0; i < 2; i++) {
		struct code_entry *entry =
			code_entry_new((struct span){ 0x100, 0x120 }, i ? "b" : "a");

		entry->time = i ? 3 * second + 1 : 2 * second;
		late_names_apply(&late, entry, record_rename, names);
		code_entry_release(entry);
	}
	assert_string_equal(names, "-a?b");
	late_names_clear(&late);
}

SUITE(cmocka_unit_test_setup_teardown(code_has_its_name_and_lines_from_its_time_on, put_story,
				      free_story),
      cmocka_unit_test_setup_teardown(a_dump_may_end_anywhere_and_then_grow, put_story, free_story),
      cmocka_unit_test(a_late_record_names_only_the_ticks_after_it))
