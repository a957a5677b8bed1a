/* An adapter cannot print, so it leaves the reason for a failure where its caller will find it. */
#pragma once

#include <errno.h>

/* Sets `*problem` to `reason`, which follows "but" in a message, and returns the negated code. */
static inline int fail_because(const char **problem, int code, const char *reason)
{
	*problem = reason;
	return -code;
}
