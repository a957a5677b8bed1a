/* Who a process is and where its files are, remembered so that they can be found after its end. */
#pragma once

#include "user/capture/sideband.h"

struct identity {
	pid_t pid;
	pid_t parent;	 /* stands in for a process that ends before it is looked at; or zero */
	pid_t inner_pid; /* in its own PID namespace; zero if unknown */
	uid_t user;
	/* Negative while they are the profiler's own. */
	int root_fd;
	int tmp_fd; /* a mount on /tmp comes off the root when its container ends */
};

/* Reads nothing: most processes end without a tick. */
struct identity identity_of(pid_t pid, pid_t parent);
struct identity identity_copy(const struct identity *identity);
void identity_clear(struct identity *identity);
/* Leaves what it cannot learn as it was. */
void identity_refresh(struct identity *identity);

int identity_root(const struct identity *identity);
/* These return a descriptor of a regular file, open for reading, or -errno. */
int identity_open_temporary(const struct identity *identity, const char *name);
int identity_open_mapped_file(const struct identity *identity,
			      const struct mapping_report *mapping);
