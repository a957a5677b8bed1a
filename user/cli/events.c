#include "user/cli/events.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "user/base/clock.h"

static bool is_ignored(int signal)
{
	struct sigaction inherited;

	return !sigaction(signal, NULL, &inherited) && inherited.sa_handler == SIG_IGN;
}

void events_init(struct events *events)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGWINCH);
	if (!is_ignored(SIGHUP)) /* as it is under nohup */
		sigaddset(&signals, SIGHUP);
	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	events->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	events_watch(events, events->signal_fd);

	/* A closed standard error or a size limit should fail a write, not lose the profile. */
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &signals, &events->original_signal_mask);
}

void events_clear(struct events *events)
{
	close(events->signal_fd);
	close(events->epoll_fd);
}

void events_watch(struct events *events, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.fd = fd };

	epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

int events_wait(struct events *events, int64_t time, int *ready, int room)
{
	int64_t left = time - clock_now(CLOCK_MONOTONIC);
	int64_t milliseconds = left > 0 ? left / MILLISECOND + 1 : 0;
	struct epoll_event happened[16];
	int count = epoll_wait(events->epoll_fd, happened, MIN(room, (int)G_N_ELEMENTS(happened)),
			       time == NEVER ? -1 : (int)CLAMP(milliseconds, 0, INT_MAX));

	for (int i = 0; i < count; i++)
		ready[i] = happened[i].data.fd;
	return MAX(count, 0);
}
