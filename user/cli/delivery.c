#include "user/cli/delivery.h"

#include <inttypes.h>

#include "user/base/caller.h"
#include "user/base/log.h"
#include "user/output/output_file.h"
#include "user/output/summary.h"
#include "user/profile/merge.h"

#define MAX_REMEMBERED_NOTES 4096

struct delivery {
	const struct options *options;
	struct caller caller;
	GPtrArray *files;
	GHashTable *shown_notes;
	uint64_t unwritten_samples; /* of earlier intervals */
	bool has_failed;
};

static void free_file(void *file)
{
	output_file_free(file);
}

int delivery_new(const struct options *options, struct delivery **out)
{
	struct caller caller = caller_find();
	struct delivery *delivery = g_new(struct delivery, 1);

	*delivery = (struct delivery){
		.options = options,
		.caller = caller,
		.files = g_ptr_array_new_with_free_func(free_file),
		.shown_notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	for (unsigned i = 0; i < options->outputs->len; i++) {
		const char *path = options->outputs->pdata[i];
		struct output_file *file;
		int err = output_file_new(path, options_format_of(options, path), caller.user,
					  caller.group, &file);

		if (err) {
			delivery_free(delivery);
			return err;
		}
		g_ptr_array_add(delivery->files, file);
	}
	*out = delivery;
	return 0;
}

void delivery_free(struct delivery *delivery)
{
	if (!delivery)
		return;
	g_ptr_array_unref(delivery->files);
	g_hash_table_unref(delivery->shown_notes);
	g_free(delivery);
}

static void show_new_notes(struct delivery *delivery, const struct profile *profile)
{
	if (g_hash_table_size(delivery->shown_notes) > MAX_REMEMBERED_NOTES)
		g_hash_table_remove_all(delivery->shown_notes);
	for (unsigned i = 0; i < profile->notes->len; i++) {
		if (g_hash_table_add(delivery->shown_notes, g_strdup(profile->notes->pdata[i])))
			log_line("%s", (const char *)profile->notes->pdata[i]);
	}
}

/* Returns whether any file was written. */
static bool write_files(struct delivery *delivery, const struct profile *profile,
			const struct profile *as_frames)
{
	const struct options *options = delivery->options;
	bool any = false;

	for (unsigned i = 0; i < delivery->files->len; i++) {
		const struct output_file *file = delivery->files->pdata[i];
		const struct profile *form =
			output_file_format(file)->holds_lines ? profile : as_frames;
		int err = options->interval ? output_file_write_in_series(file, form, options->keep)
					    : output_file_write(file, form);

		any |= !err;
		delivery->has_failed |= err != 0;
	}
	return any;
}

/* A capture may be hard to repeat, so it is not given up without trying elsewhere. */
static void write_spare(const struct delivery *delivery, const struct profile *profile)
{
	g_autofree char *path = time_stamped_path(g_get_tmp_dir(), ".pb.gz");
	struct output_file *file;

	if (output_file_new(path, format_of_path(path), delivery->caller.user,
			    delivery->caller.group, &file))
		return;
	output_file_write(file, profile);
	output_file_free(file);
}

void deliver_capture(struct delivery *delivery, struct profile *profile)
{
	if (delivery->unwritten_samples)
		profile_say(profile->notes,
			    "%" PRIu64 " earlier samples are lost, as they could not be written.",
			    delivery->unwritten_samples);

	struct profile *as_frames =
		profile->shows_inlines ? profile_with_inlines(profile) : profile;

	log_status(NULL);
	if (delivery->options->interval) {
		show_new_notes(delivery, profile);
		if (write_files(delivery, profile, as_frames))
			delivery->unwritten_samples = 0;
		else
			delivery->unwritten_samples += profile->total;
		write_flaws(profile, stderr);
	} else {
		write_summary(as_frames, delivery->options->rows, stderr);
		if (!write_files(delivery, profile, as_frames))
			write_spare(delivery, profile);
	}
	if (as_frames != profile)
		profile_free(as_frames);
}

static void deliver_report(struct delivery *delivery, const struct profile *profile)
{
	const struct options *options = delivery->options;
	struct profile *expanded = profile->shows_inlines ? profile_with_inlines(profile) : NULL;

	if (profile_is_comparison(profile))
		write_changes(expanded ?: profile, options->rows,
			      options->piped_format ? stderr : stdout);
	else if (!delivery->files->len)
		write_summary(expanded ?: profile, options->rows, stdout);
	write_files(delivery, profile, expanded ?: profile);
	g_clear_pointer(&expanded, profile_free);
}

bool delivery_has_failed(const struct delivery *delivery)
{
	return delivery->has_failed;
}

int deliver_saved(struct options *options, int (*make_profile)(struct options *, struct profile **))
{
	struct delivery *delivery = NULL;
	struct profile *profile = NULL;
	int err = delivery_new(options, &delivery) ?: make_profile(options, &profile);

	if (!err) {
		profile->shows_inlines |= options->shows_inlines;
		deliver_report(delivery, profile);
	}

	bool has_failed = err || delivery_has_failed(delivery);

	g_clear_pointer(&profile, profile_free);
	delivery_free(delivery);
	return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
