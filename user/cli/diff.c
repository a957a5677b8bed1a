/* From two saved profiles to their comparison. */
#include <errno.h>

#include "user/base/log.h"
#include "user/cli/delivery.h"
#include "user/cli/subcommands.h"
#include "user/input/sum.h"

static int scale_sides(struct profile *both, struct profile *const sides[SIDE_COUNT],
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
	return err ?: scale_sides(*both, sides, options);
}

static int compare_inputs(struct options *options, struct profile **both)
{
	struct profile *sides[SIDE_COUNT] = { 0 };
	int err = 0;

	for (int side = BEFORE; !err && side < SIDE_COUNT; side++)
		err = sum_files(&options->inputs[side], 1, options_filter(options), &sides[side]);
	err = err ?: join_sides(sides, options, both);
	g_clear_pointer(&sides[BEFORE], profile_free);
	g_clear_pointer(&sides[AFTER], profile_free);
	return err;
}

int run_diff(struct options *options)
{
	return deliver_saved(options, compare_inputs);
}
