/* One capture: from the options to finished profiles. */
#pragma once

#include "user/cli/options.h"
#include "user/symbol/line_queue.h"

struct capture_client {
	void *context;
	/* Called at the end of each interval, and of the capture. It takes over both arguments. */
	void (*take_profile)(void *context, struct profile *profile, struct line_queue *lines);
	/* The rest may be NULL. This one is called at the start, and then each second. */
	void (*show_progress)(void *context, const struct profile *profile, int64_t elapsed);
	/* When the terminal has input or a new size. Returns whether to go on. */
	bool (*attend_terminal)(void *context);
	/* It may put a machine of its own, such as a recorder, in front of the live one. */
	struct machine *(*wrap_machine)(void *context, struct machine *live);
};

struct capture;

/* Loads the BPF program and finds the processes, but samples nothing yet. */
int capture_new(const struct options *options, struct capture **capture);
void capture_free(struct capture *capture);

/* Samples until a signal, the duration or the target's end. */
int capture_run(struct capture *capture, const struct capture_client *client);
bool capture_target_runs(const struct capture *capture);
/* The launched command's exit status, or a negative number if there is none (yet). */
int capture_exit_status(const struct capture *capture);
