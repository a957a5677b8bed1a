/* The command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct options {
	enum {
		ACTION_CAPTURE,
		ACTION_HELP,
		ACTION_VERSION
	} action;
	GArray *pids;	/* pid_t */
	char **command; /* or NULL */
	unsigned frequency;
	int64_t duration;   /* nanoseconds; zero for no limit */
	GPtrArray *outputs; /* paths, at least one */
	bool allow_unsafe_kernel;
	bool verbose;
};

extern const char options_help[];

/* Clear the options afterwards, even if this fails. */
int options_parse(int argc, char **argv, struct options *options);
void options_clear(struct options *options);
/* "vmprof-DATE-TIME" and the ending, in `folder` or here, and not the name of an existing file. */
char *time_stamped_path(const char *folder, const char *ending);
