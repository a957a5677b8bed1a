/* Launches the command to be profiled, and holds it back until the capture is ready. */
#pragma once

#include <signal.h>

#include "user/cli/caller.h"

struct command {
	char **argv;
	pid_t pid;
	int gate_fd;
	/* As a shell would give it; negative while the command runs. */
	int exit_status;
};

/* The command will run with `signal_mask`, and the profiler adopts its orphans. */
int command_fork(struct command *command, char **argv, struct caller caller,
		 const sigset_t *signal_mask);
/* Lets it exec. On failure, sets the exit status. */
int command_release(struct command *command);
/* Reaps every child that has ended, and notes the command's status if it is one of them. */
void command_reap(struct command *command);
