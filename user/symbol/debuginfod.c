/* The library is loaded only on request: it brings a TLS stack that no other run should pay for. */
#include "user/symbol/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdbool.h>

#include "user/base/log.h"

#define LIBRARY "libdebuginfod.so.1"
/* Ticks queue up while a download runs. */
#define DEFAULT_TIMEOUT_SECONDS "10"

struct debuginfod {
	debuginfod_client *client;
	typeof(debuginfod_find_debuginfo) *find;
	typeof(debuginfod_end) *end;
	bool is_unreachable;
	struct download last;
};

int debuginfod_new(const char *urls, struct debuginfod **out)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);

	if (!library)
		return log_error(ENOENT, "--debuginfod needs " LIBRARY "; install libdebuginfod1");

	typeof(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");

	g_setenv(DEBUGINFOD_URLS_ENV_VAR, urls, TRUE);
	g_setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, DEFAULT_TIMEOUT_SECONDS, FALSE);
	*out = g_new(struct debuginfod, 1);
	**out = (struct debuginfod){
		.client = begin(),
		.find = dlsym(library, "debuginfod_find_debuginfo"),
		.end = dlsym(library, "debuginfod_end"),
	};
	return 0;
}

void debuginfod_free(struct debuginfod *client)
{
	if (client)
		client->end(client->client);
	g_free(client);
}

int debuginfod_request(struct debuginfod *client, const char *build_id)
{
	if (client->is_unreachable)
		return -EHOSTUNREACH;

	int fd = client->find(client->client, (const unsigned char *)build_id, 0, NULL);

	if (fd < 0 && fd != -ENOENT) {
		client->is_unreachable = true;
		log_line("debuginfod failed (%s) and will not be asked again; check its URL",
			 strerror(-fd));
	}
	client->last = (struct download){ g_strdup(build_id), fd };
	return 0;
}

int debuginfod_fd(const struct debuginfod *client)
{
	return -1;
}

bool debuginfod_next(struct debuginfod *client, struct download *download)
{
	*download = client->last;
	return g_steal_pointer(&client->last.build_id);
}
