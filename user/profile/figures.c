#include "user/profile/figures.h"

#include <inttypes.h>
#include <math.h>

#include "user/clock.h"

/* Hundreds of functions are tested at once, so the usual two would cry wolf. */
#define NOISE_DEVIATIONS 3

char *profile_amount(const struct profile *profile, uint64_t count)
{
	if (!strcmp(profile->unit, "nanoseconds"))
		return g_strdup_printf("%.3f s", (double)count / SECOND);
	if (!strcmp(profile->unit, "bytes"))
		return g_strdup_printf("%.3f MB", (double)count / 1e6);
	return g_strdup_printf("%" PRIu64 " %s", count,
			       strcmp(profile->unit, "count") ? profile->unit : profile->quantity);
}

char *profile_headline(const struct profile *profile)
{
	const struct comparison *comparison = &profile->comparison;
	g_autofree char *total = profile_amount(profile, profile->total);
	GString *line = g_string_new(total);

	if (profile_is_comparison(profile)) {
		g_autofree char *before = profile_amount(profile, comparison->totals[BEFORE]),
				*after = profile_amount(profile, comparison->totals[AFTER]);

		g_string_printf(line, "%s before and %s after, compared by %s", before, after,
				comparison->is_absolute ? "amount" : "share");
		return g_string_free(line, FALSE);
	}
	if (strcmp(profile->unit, "count") != 0)
		g_string_append_printf(line, " of %s", profile->quantity);
	if (profile->duration > 0)
		g_string_append_printf(line, " in %.1f s", (double)profile->duration / SECOND);
	if (profile->period > 0)
		g_string_append_printf(line, " at %.0f Hz", SECOND / (double)profile->period);
	return g_string_free(line, FALSE);
}

double profile_percent(const struct profile *profile, uint64_t count)
{
	return profile->total ? 100.0 * (double)count / (double)profile->total : 0;
}

/* The variance is that of two sides drawn alike: binomial for shares, and Poisson for amounts. */
struct change profile_change(const struct profile *profile, const uint64_t counts[SIDE_COUNT])
{
	const double *weights = profile->comparison.weights;
	struct change change = { (double)counts[BEFORE] * weights[BEFORE],
				 (double)counts[AFTER] * weights[AFTER] };
	double both = (double)(counts[BEFORE] + counts[AFTER]);
	double variance = both * weights[BEFORE] * weights[AFTER] *
			  (profile->comparison.is_absolute ? 1 : 1 - both / (double)profile->total);

	change.is_noise =
		fabs(change.after - change.before) <=
		(profile_counts_samples(profile) ? NOISE_DEVIATIONS * sqrt(variance) : 0) + 1e-12;
	return change;
}

char *profile_weighed_amount(const struct profile *profile, double amount, bool is_difference)
{
	const char *sign = !is_difference ? "" : amount < 0 ? "-" : "+";

	if (!profile->comparison.is_absolute)
		return g_strdup_printf("%s%.1f%%", sign, 100 * fabs(amount));
	if (profile->period)
		return g_strdup_printf("%s%.3f s", sign, fabs(amount) / SECOND);

	g_autofree char *plain = profile_amount(profile, (uint64_t)fabs(amount));

	return g_strconcat(sign, plain, NULL);
}
