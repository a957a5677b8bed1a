/* A capture that ends in files. */
#include <inttypes.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/base/log.h"
#include "user/cli/capture.h"
#include "user/cli/delivery.h"
#include "user/cli/subcommands.h"

static void take_profile(void *delivery, struct profile *profile, struct line_queue *lines)
{
	line_queue_resolve(lines);
	line_queue_free(lines);
	deliver_capture(delivery, profile);
	profile_free(profile);
}

static void show_progress(void *delivery, const struct profile *profile, int64_t elapsed)
{
	g_autofree char *text =
		g_strdup_printf("Sampling: %" PRId64 " s, %" PRIu64 " samples. Ctrl-C stops. ",
				elapsed / SECOND, profile->total);

	log_status(text);
}

int run_record(struct options *options)
{
	struct capture *capture = NULL;
	struct delivery *delivery = NULL;
	int err = capture_new(options, &capture) ?: delivery_new(options, &delivery);

	if (!err)
		err = capture_run(capture,
				  &(struct capture_client){ .context = delivery,
							    .take_profile = take_profile,
							    .show_progress = isatty(STDERR_FILENO)
										     ? show_progress
										     : NULL });

	bool has_failed = err || delivery_has_failed(delivery);
	int command_status = capture ? capture_exit_status(capture) : -1;

	delivery_free(delivery);
	capture_free(capture);
	if (command_status > 0)
		return command_status;
	return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
