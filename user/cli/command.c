#include "user/cli/command.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/base/caller.h"
#include "user/base/log.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

/* A byte on the gate means "go". An errno comes back, or nothing once exec has closed it. */
static _Noreturn void run_child(char **argv, const sigset_t *signal_mask, int gate_fd)
{
	int code = -caller_become(caller_find());
	char go;

	if (read(gate_fd, &go, 1) != 1)
		_exit(EXIT_CANNOT_RUN);
	if (!code) {
		sigprocmask(SIG_SETMASK, signal_mask, NULL);
		execvp(argv[0], argv);
		code = errno;
	}
	send(gate_fd, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(EXIT_CANNOT_RUN);
}

int command_fork(struct command *command, char **argv, bool output_is_taken,
		 const sigset_t *signal_mask)
{
	int gate[2];
	pid_t pid;

	if (prctl(PR_SET_CHILD_SUBREAPER, 1) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) || (pid = fork()) < 0) {
		int code = errno;

		return log_error(code, "cannot start %s: %s", argv[0], strerror(code));
	}
	if (!pid) {
		close(gate[0]);
		if (output_is_taken)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		run_child(argv, signal_mask, gate[1]);
	}
	close(gate[1]);
	signal(SIGCHLD, SIG_DFL); /* if it came ignored, the exit status would be thrown away */
	*command =
		(struct command){ .argv = argv, .pid = pid, .gate_fd = gate[0], .exit_status = -1 };
	return 0;
}

int command_release(struct command *command)
{
	int code = 0;

	if (send(command->gate_fd, "", 1, MSG_NOSIGNAL) < 0 ||
	    read(command->gate_fd, &code, sizeof(code)) < 0)
		code = errno;
	close(command->gate_fd);
	if (!code)
		return 0;

	bool was_searched_for = code == ENOENT && !strchr(command->argv[0], '/');

	waitpid(command->pid, NULL, 0);
	command->exit_status = code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return log_error(code, "cannot start %s (%s); %s", command->argv[0], strerror(code),
			 was_searched_for ? "give its full path, as sudo changes PATH"
					  : "check its path and that it is executable");
}

void command_reap(struct command *command)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == command->pid)
			command->exit_status = WIFEXITED(status)
						       ? WEXITSTATUS(status)
						       : EXIT_SIGNAL_BASE + WTERMSIG(status);
	}
}
