/* Reads a process through /proc. Any of this may fail, as the process may be gone. */
#pragma once

#include <glib.h>

#include "user/capture/sideband.h"

struct process_status {
	pid_t pid;	 /* of the process, when a thread was asked about */
	pid_t inner_pid; /* in its own PID namespace */
	uid_t user;
};

typedef void mapping_fn(void *context, const struct mapping_report *mapping);

/* Returns a descriptor of /proc/PID/NAME, or -errno. */
int procfs_open(pid_t pid, const char *name, int flags);
bool procfs_status(pid_t pid, struct process_status *status);
/* Returns 0 or -errno. */
int procfs_list_code(pid_t pid, mapping_fn *report, void *context);
/* These give NULL if it has none. */
char **procfs_command_line(pid_t pid);
char **procfs_environment(pid_t pid);
/* On the samples' clock; zero on failure. */
uint64_t procfs_start_time(pid_t pid);
/* As in a sample; zero on failure. */
uint64_t procfs_program(pid_t pid);
bool procfs_has_ended(pid_t pid);

/* The parsers behind those, for tests. The mapping's path points into `line`. */
bool procfs_parse_mapping(char *line, struct mapping_report *mapping);
bool procfs_parse_status(const char *text, struct process_status *status);
uint64_t procfs_parse_stat(const char *text, unsigned field);
