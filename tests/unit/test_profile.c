#include "tests/unit/suite.h"
#include "user/output/format.h"

static frame_id named(struct profile *profile, const char *name)
{
	return profile_frame(profile, (struct frame){ .name = name, .kind = FRAME_NATIVE });
}

static void add(struct profile *profile, int pid, const frame_id *frames, uint32_t depth,
		uint64_t weight)
{
	struct label_list labels = { 0 };

	label_list_add(&labels, (struct label){ profile_text(profile, "pid"), .number = pid });
	profile_add(profile, &(struct sample){ .weight = weight,
					       .labels = profile_labels(profile, &labels),
					       .frames = frames,
					       .depth = depth });
}

static char *written(int (*write)(const struct profile *, FILE *), const struct profile *profile)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_int_equal(write(profile, out), 0);
	fclose(out);
	return text;
}

static void stacks_that_read_alike_share_a_folded_line(void **state)
{
	struct profile *profile = profile_new();
	frame_id a = named(profile, "a"), b = named(profile, "b");
	frame_id late = profile_provisional_frame(profile, (struct frame){ .name = UNKNOWN_FRAME });
	frame_id never =
		profile_provisional_frame(profile, (struct frame){ .name = UNKNOWN_FRAME });

	add(profile, 1, (frame_id[]){ a, b }, 2, 1);
	add(profile, 1, (frame_id[]){ a }, 1, 2);
	add(profile, 2, (frame_id[]){ a, b }, 2, 4);
	add(profile, 1, (frame_id[]){ a, late }, 2, 8);
	add(profile, 1, (frame_id[]){ a, never }, 2, 16);
	profile_revise_frame(profile, late, *profile_frame_at(profile, b));

	assert_text(written(write_folded, profile), "a 2\na;[unknown] 16\na;b 13\n");
	profile_free(profile);
}

static void a_crowded_flame_graph_keeps_its_total_and_says_what_it_omits(void **state)
{
	struct profile *profile = profile_new();
	frame_id root = named(profile, "root");

	profile->period = 1000000;
	for (int i = 0; i < 60000; i++) {
		g_autofree char *name = g_strdup_printf("f%d", i);

		add(profile, 0, (frame_id[]){ root, named(profile, name) }, 2, i ? 1 : 2);
	}

	g_autofree char *svg = written(write_svg, profile);

	assert_non_null(strstr(svg, "<title>root (60001 samples"));
	assert_non_null(strstr(svg, "<title>f0 (2 samples"));
	assert_null(strstr(svg, "<title>f1 ("));
	assert_non_null(strstr(svg, "frames with under 2 are not drawn"));
	profile_free(profile);
}

SUITE(cmocka_unit_test(stacks_that_read_alike_share_a_folded_line),
      cmocka_unit_test(a_crowded_flame_graph_keeps_its_total_and_says_what_it_omits))
