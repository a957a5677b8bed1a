#include "user/input/sum.h"

#include <errno.h>

#include "user/base/log.h"
#include "user/input/reader.h"

static bool is_cpu_time(const struct profile *profile)
{
	return profile->period ||
	       (!strcmp(profile->quantity, "cpu") && !strcmp(profile->unit, "nanoseconds"));
}

bool have_one_unit(const struct profile *a, const struct profile *b)
{
	return !strcmp(a->quantity, b->quantity) && !strcmp(a->unit, b->unit);
}

int check_units(const struct profile *known, const struct profile *next, const char *path)
{
	if (have_one_unit(known, next) || (is_cpu_time(known) && is_cpu_time(next)))
		return 0;
	return log_error(
		EINVAL,
		"%s counts %s/%s, which cannot be put with %s/%s; give profiles of one kind", path,
		next->quantity, next->unit, known->quantity, known->unit);
}

struct profile *new_like(const struct profile *model)
{
	struct profile *profile = profile_new();

	profile->quantity = profile_text(profile, model->quantity);
	profile->unit = profile_text(profile, model->unit);
	profile->title = profile_text(profile, model->title);
	profile->period = model->period;
	profile->value_count = model->value_count;
	for (unsigned i = 0; i < model->value_count; i++)
		profile->value_types[i] =
			(struct value_type){ profile_text(profile, model->value_types[i].quantity),
					     profile_text(profile, model->value_types[i].unit) };
	return profile;
}

int add_scaled(struct profile *sum, const struct profile *part, const char *path,
	       struct merging how)
{
	if (part->total > (INT64_MAX - sum->total) / (how.scale ?: 1))
		return log_error(ERANGE, "%s: with the others, " TOO_MUCH "; give fewer files",
				 path);
	profile_merge(sum, part, how);
	return 0;
}

/* Samples of different rates are not worth the same, so they are added up as time. */
static int add_as_time(struct profile **sum, const struct profile *part, const char *path,
		       struct filter *filter)
{
	struct profile *samples = (*sum)->period ? *sum : NULL;
	int err = 0;

	if (samples) {
		*sum = new_like(samples);
		(*sum)->quantity = "cpu";
		(*sum)->unit = "nanoseconds";
		(*sum)->period = 0;
		err = add_scaled(*sum, samples, path, (struct merging){ .scale = samples->period });
		profile_free(samples);
	}
	return err ?: add_scaled(*sum, part, path, (struct merging){ filter, part->period });
}

/* `period` is that of the last file that had one. */
static int add_file(struct profile **sum, const char *path, struct filter *filter, int64_t *period)
{
	struct profile *part;
	int err = read_profile_file(path, &part);

	if (err)
		return err;

	bool has_another_rate = *period && part->period && part->period != *period;

	*period = part->period ?: *period;
	if (!*sum && !filter) {
		*sum = part;
		return 0;
	}
	*sum = *sum ?: new_like(part);
	err = check_units(*sum, part, path);
	if (!err && has_another_rate && !is_cpu_time(*sum))
		err = log_error(
			EINVAL,
			"%s has another rate than the files before it, and folded stacks have none; leave those out",
			path);
	if (!err && is_cpu_time(*sum) && is_cpu_time(part) && (*sum)->period != part->period) {
		err = add_as_time(sum, part, path, filter);
	} else if (!err) {
		if ((*sum)->period != part->period)
			profile_say(
				(*sum)->notes,
				"Folded stacks have no rate, so their samples count as much as the others.");
		(*sum)->period = (*sum)->period == part->period ? part->period : 0;
		err = add_scaled(*sum, part, path, (struct merging){ filter });
	}
	profile_free(part);
	return err;
}

int sum_files(char *const *paths, unsigned count, struct filter *filter, struct profile **sum)
{
	int64_t period = 0;
	int err = 0;

	for (unsigned i = 0; !err && i < count; i++)
		err = add_file(sum, paths[i], filter, &period);
	return err;
}
