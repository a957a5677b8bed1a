/* The one place where the profiler sleeps: on descriptors, signals and a time. */
#pragma once

#include <signal.h>
#include <stdint.h>

#define NEVER INT64_MAX

struct events {
	int epoll_fd, signal_fd;
	sigset_t original_signal_mask;
};

/* Blocks SIGINT, SIGTERM, SIGHUP, SIGCHLD and SIGWINCH, which arrive through `signal_fd`. */
void events_init(struct events *events);
void events_clear(struct events *events);
/* Edge-triggered. Closing a descriptor ends the watch. */
void events_watch(struct events *events, int fd);
/* Waits until `time` at most. Returns how many descriptors it put in `ready`. */
int events_wait(struct events *events, int64_t time, int *ready, int room);
