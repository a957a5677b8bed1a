/* Launches the command to be profiled, and holds it back until the capture is ready. */
#pragma once

#include <signal.h>

#include <stdbool.h>

struct command {
	char **argv;
	pid_t pid;
	int gate_fd;
	/* As a shell would give it; negative while the command runs. */
	int exit_status;
};

/*
 * The command will run as the caller, with `signal_mask`, and the profiler adopts its orphans. If
 * standard output is to carry the profile, the command gets standard error in its place.
 */
int command_fork(struct command *command, char **argv, bool output_is_taken,
		 const sigset_t *signal_mask);
/* Lets it exec. On failure, sets the exit status. */
int command_release(struct command *command);
/* Reaps every child that has ended, and notes the command's status if it is one of them. */
void command_reap(struct command *command);
