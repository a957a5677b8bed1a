/* Downloads debug files by build id. */
#pragma once

struct debuginfod;

/* `urls` are separated by spaces. */
int debuginfod_new(const char *urls, struct debuginfod **client);
void debuginfod_free(struct debuginfod *client);
/* Returns a descriptor or -errno. */
int debuginfod_fetch(struct debuginfod *client, const char *build_id);
