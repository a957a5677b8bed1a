/* Reads a process through /proc, and opens files on its say-so without trusting it. */
#pragma once

#include <glib.h>

#include "user/capture/sideband.h"

/* What must be remembered to find a process's files, even after it has ended. */
struct identity {
	pid_t pid;
	pid_t inner_pid; /* in its own PID namespace */
	uid_t user;
	int root_fd;
};

/* Each of these leaves what it cannot learn as it was. */
void identity_init(struct identity *identity, pid_t pid, const struct identity *parent);
void identity_refresh(struct identity *identity);
void identity_clear(struct identity *identity);

/* These return a descriptor of a regular file, open for reading, or -errno. */
int identity_open_file(const struct identity *identity, const char *path);
int identity_open_mapped_file(const struct identity *identity,
			      const struct mapping_report *mapping);

typedef void mapping_fn(void *context, const struct mapping_report *mapping);

/* Returns 0 or -errno. */
int procfs_list_code(pid_t pid, mapping_fn *report, void *context);
int procfs_open_memory(pid_t pid);
/* The process that a thread belongs to, or -errno. */
pid_t procfs_process_of(pid_t thread);
/* NULL if it is gone or has none. */
char **procfs_command_line(pid_t pid);
/* On the samples' clock; zero if it is gone. */
uint64_t procfs_start_time(pid_t pid);
bool procfs_has_ended(pid_t pid);
