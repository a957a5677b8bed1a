/* report and diff: from saved profiles to another. */
#include <errno.h>

#include "user/cli/delivery.h"
#include "user/cli/subcommands.h"
#include "user/input/reader.h"
#include "user/log.h"
#include "user/profile/merge.h"

static struct filter *filter_of(struct options *options)
{
	return filter_narrows(&options->filter) ? &options->filter : NULL;
}

static bool is_cpu_time(const struct profile *profile)
{
	return profile->period ||
	       (!strcmp(profile->quantity, "cpu") && !strcmp(profile->unit, "nanoseconds"));
}

static bool have_one_unit(const struct profile *a, const struct profile *b)
{
	return !strcmp(a->quantity, b->quantity) && !strcmp(a->unit, b->unit);
}

static int check_units(const struct profile *known, const struct profile *next, const char *path)
{
	if (have_one_unit(known, next) || (is_cpu_time(known) && is_cpu_time(next)))
		return 0;
	return log_error(
		EINVAL,
		"%s counts %s/%s, which cannot be put with %s/%s; give profiles of one kind", path,
		next->quantity, next->unit, known->quantity, known->unit);
}

static struct profile *new_like(const struct profile *model)
{
	struct profile *profile = profile_new();

	profile->quantity = profile_text(profile, model->quantity);
	profile->unit = profile_text(profile, model->unit);
	profile->title = profile_text(profile, model->title);
	profile->period = model->period;
	return profile;
}

static int add_scaled(struct profile *sum, const struct profile *part, const char *path,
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

static int merge_inputs(struct options *options, struct profile **sum)
{
	unsigned count = g_strv_length(options->inputs);
	int64_t period = 0;
	int err = 0;

	for (unsigned i = 0; !err && i < count; i++)
		err = add_file(sum, options->inputs[i], filter_of(options), &period);
	if (err)
		return err;

	g_autofree char *title = g_strdup_printf("%s, and %u more", (*sum)->title, count - 1);

	if (count > 1)
		(*sum)->title = profile_text(*sum, title);
	if (!filter_of(options))
		return 0;
	profile_say((*sum)->notes, "Only the samples that passed a report's filters are here.");
	if (!(*sum)->total && options->outputs->len)
		return log_error(
			ENOENT,
			"no sample passes the filters, so nothing was written; see the names with a plain report");
	return 0;
}

static int weigh_sides(struct profile *both, struct profile *const sides[SIDE_COUNT],
		       const struct options *options)
{
	struct comparison *comparison = &both->comparison;
	bool by_time = sides[BEFORE]->period && sides[AFTER]->period;

	comparison->is_absolute = options->is_absolute;
	both->period = by_time ? both->period : 0;
	for (int side = BEFORE; side < SIDE_COUNT; side++) {
		comparison->totals[side] = sides[side]->total;
		comparison->weights[side] = by_time ? (double)sides[side]->period : 1;
		if (!sides[side]->total && !(options->is_absolute && both->total))
			return log_error(
				EINVAL,
				"%s has no samples%s, so there is nothing to compare; give another",
				options->inputs[side],
				filter_narrows(&options->filter) ? " that pass the filters" : "");
		if (!options->is_absolute)
			comparison->weights[side] = 1 / (double)sides[side]->total;
	}
	return 0;
}

static int join_sides(struct profile *sides[SIDE_COUNT], struct options *options,
		      struct profile **both)
{
	g_autofree char *title = g_strconcat(basename(options->inputs[BEFORE]), " → ",
					     basename(options->inputs[AFTER]), NULL);
	int err = check_units(sides[BEFORE], sides[AFTER], options->inputs[AFTER]);
	bool as_time = !have_one_unit(sides[BEFORE], sides[AFTER]);

	*both = new_like(sides[as_time && sides[BEFORE]->period]);
	(*both)->title = profile_text(*both, title);
	for (int side = BEFORE; !err && side < SIDE_COUNT; side++) {
		uint64_t scale = as_time ? sides[side]->period ?: 1 : 1;

		err = add_scaled(*both, sides[side], options->inputs[side],
				 (struct merging){ .scale = scale, .side = side });
		sides[side]->total *= scale;
	}
	return err ?: weigh_sides(*both, sides, options);
}

static int compare_inputs(struct options *options, struct profile **both)
{
	struct profile *sides[SIDE_COUNT] = { 0 };
	int err = add_file(&sides[BEFORE], options->inputs[BEFORE], filter_of(options), &(int64_t){ 0 }) ?: add_file(&sides[AFTER], options->inputs[AFTER], filter_of(options), &(int64_t){ 0 }) ?: join_sides(sides, options, both);

	g_clear_pointer(&sides[BEFORE], profile_free);
	g_clear_pointer(&sides[AFTER], profile_free);
	return err;
}

static int run(struct options *options, int (*make_profile)(struct options *, struct profile **))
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

int run_report(struct options *options)
{
	return run(options, merge_inputs);
}

int run_diff(struct options *options)
{
	return run(options, compare_inputs);
}
