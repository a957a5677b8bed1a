/* The command line. */
#pragma once

#include "user/capture/sampler.h"
#include "user/symbol/debug_files.h"

struct options {
	enum {
		ACTION_CAPTURE,
		ACTION_HELP,
		ACTION_VERSION
	} action;
	GArray *pids;	/* pid_t */
	char **command; /* or NULL */
	unsigned frequency;
	int64_t duration; /* nanoseconds; zero for no limit */
	int64_t interval; /* nanoseconds; zero for one profile */
	unsigned keep;	  /* zero for all */
	bool shows_inlines;
	struct sampler_options sampling;
	struct debug_options debug;
	GPtrArray *outputs; /* paths, at least one */
	bool allow_unsafe_kernel;
};

extern const char options_help[];

/* Clear the options afterwards, even if this fails. */
int options_parse(int argc, char **argv, struct options *options);
void options_clear(struct options *options);
/* "vmprof-DATE-TIME" and the ending, in `folder` or here, and not the name of an existing file. */
char *time_stamped_path(const char *folder, const char *ending);
