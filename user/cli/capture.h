/* One capture: from the options to finished profiles. */
#pragma once

#include "user/cli/delivery.h"

struct capture;

/* Loads the BPF program and finds the processes, but samples nothing yet. */
int capture_new(const struct options *options, struct profile *profile, struct capture **capture);
void capture_free(struct capture *capture);

/* Samples until a signal, the duration or the target's end, and delivers each profile. */
int capture_run(struct capture *capture, struct caller caller, struct delivery *delivery);
/* The launched command's exit status, or a negative number if there is none (yet). */
int capture_exit_status(const struct capture *capture);
