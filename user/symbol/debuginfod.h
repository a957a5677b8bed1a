/* Downloads debug files by build id, while the caller goes on with its work. */
#pragma once

#include <stdbool.h>

struct debuginfod;

struct download {
	char *build_id; /* The caller frees it. */
	int fd;		/* The file, or a negative errno if the server did not give it. */
};

/* `urls` are separated by spaces. Call it before anything privileged is opened. */
int debuginfod_new(const char *urls, struct debuginfod **client);
void debuginfod_free(struct debuginfod *client);

/*
 * Never blocks. If it returns zero, exactly one download will answer the request. It returns
 * -EAGAIN while 128 requests are waiting, and -EHOSTUNREACH once the server has failed.
 */
int debuginfod_request(struct debuginfod *client, const char *build_id);
/* A descriptor that is readable when a download has ended. */
int debuginfod_fd(const struct debuginfod *client);
/* Takes a download that has ended, if there is one. It never blocks. */
bool debuginfod_next(struct debuginfod *client, struct download *download);
