/* The library is loaded only here: it brings a TLS stack that no other process should pay for. */
#include "user/symbol/debuginfod_worker.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/caller.h"
#include "user/base/log.h"
#include "user/base/message.h"

#define LIBRARY "libdebuginfod.so.1"
#define PARALLEL_DOWNLOADS 4

struct downloader {
	int socket;
	GMutex sending;
	int failure; /* Once a server has failed, the requests that wait do not try it too. */
	typeof(debuginfod_begin) *begin;
	typeof(debuginfod_set_progressfn) *set_progress;
	typeof(debuginfod_find_debuginfo) *find;
	typeof(debuginfod_end) *end;
};

/* The library's progress callback has no argument for a context. */
static struct downloader downloader;

void debuginfod_create_named_cache(void)
{
	const char *path = getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR);
	struct caller owner = caller_unprivileged();
	int fd = path && !mkdir(path, 0700) ? open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;

	if (fd < 0)
		return;
	if (fchown(fd, owner.user, owner.group))
		log_line("%s stays root's: %s", path, strerror(errno));
	close(fd);
}

static bool can_cache_in(const char *path)
{
	return path && !g_mkdir_with_parents(path, 0700) && !access(path, R_OK | W_OK | X_OK);
}

/* Anyone could have put a link or a folder of their own there first. */
static char *private_folder_in(const char *parent)
{
	g_autofree char *path = g_strdup_printf("%s/vmprof-bpf-debuginfod-%u", parent, getuid());
	struct stat folder;

	if (!can_cache_in(path) || lstat(path, &folder) || !S_ISDIR(folder.st_mode) ||
	    folder.st_uid != getuid())
		return NULL;
	return g_steal_pointer(&path);
}

/* The library's own choice, if this user can write there. */
static char *usual_cache(bool has_new_user)
{
	const struct passwd *account = has_new_user ? getpwuid(getuid()) : NULL;
	const char *home = account ? account->pw_dir : getenv("HOME") ?: "/", *base = getenv("XDG_CACHE_HOME");
	g_autofree char *old = g_build_filename(home, ".debuginfod_client_cache", NULL);
	g_autofree char *in_base = base ? g_build_filename(base, "debuginfod_client", NULL) : NULL;
	g_autofree char *in_home = g_build_filename(home, ".cache", "debuginfod_client", NULL);

	if (!access(old, W_OK))
		return g_steal_pointer(&old);
	return g_strdup(can_cache_in(in_base) ? in_base : can_cache_in(in_home) ? in_home : NULL);
}

static int choose_cache(void)
{
	const char *named = getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR);

	if (can_cache_in(named))
		return 0;

	/* Under sudo, HOME is still root's. */
	g_autofree char *path = usual_cache(access(getenv("HOME") ?: "/", W_OK)) ?: private_folder_in(g_get_tmp_dir()) ?: private_folder_in("/tmp");

	if (!path)
		return log_error(
			EACCES,
			"--debuginfod has no cache that user %u can write; set " DEBUGINFOD_CACHE_PATH_ENV_VAR,
			getuid());
	if (named)
		log_line("user %u cannot write to %s, so debuginfod's cache is %s", getuid(), named,
			 path);
	g_setenv(DEBUGINFOD_CACHE_PATH_ENV_VAR, path, TRUE);
	return 0;
}

static int load_library(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);

	if (!library)
		return log_error(ENOENT, "--debuginfod needs " LIBRARY "; install libdebuginfod1");
	downloader.begin = dlsym(library, "debuginfod_begin");
	downloader.set_progress = dlsym(library, "debuginfod_set_progressfn");
	downloader.find = dlsym(library, "debuginfod_find_debuginfo");
	downloader.end = dlsym(library, "debuginfod_end");
	return 0;
}

/* Cancelling, unlike exiting, lets the library remove its half-written file. */
static int is_unwanted(debuginfod_client *client, long done, long total)
{
	return poll(&(struct pollfd){ downloader.socket }, 1, 0) > 0;
}

static int fetch(const char *build_id)
{
	debuginfod_client *client = downloader.begin();
	int fd = -ENOMEM;

	if (!client)
		return fd;
	downloader.set_progress(client, is_unwanted);
	fd = downloader.find(client, (const unsigned char *)build_id, 0, NULL);
	downloader.end(client);
	return fd;
}

static void download(void *build_id, void *unused)
{
	int fd = g_atomic_int_get(&downloader.failure) ?: fetch(build_id);

	if (fd < 0 && fd != -ENOENT)
		g_atomic_int_set(&downloader.failure, fd);
	g_mutex_lock(&downloader.sending);
	message_send(
		downloader.socket,
		&(struct message){ 0, MIN(fd, 0), build_id, strlen(build_id), fd >= 0, { fd } });
	g_mutex_unlock(&downloader.sending);
	if (fd >= 0)
		close(fd);
	g_free(build_id);
}

/* The library takes a folder that it may not read for one that lacks the file. */
static void check_folders(const char *urls)
{
	g_auto(GStrv) each = g_strsplit(urls, " ", 0);

	for (char **url = each; *url; url++) {
		g_autofree char *folder = g_filename_from_uri(*url, NULL, NULL);

		if (folder && access(folder, X_OK) && errno == EACCES)
			log_line(
				"user %u, who downloads debug files, cannot read %s; allow that, or use --symbols",
				getuid(), folder);
	}
}

void debuginfod_serve(int socket, const void *urls)
{
	int err = load_library() ?: choose_cache();

	check_folders(urls);
	g_setenv(DEBUGINFOD_URLS_ENV_VAR, urls, TRUE);
	downloader.socket = socket;
	if (message_send(socket, &(struct message){ .result = err }) || err)
		return;

	GThreadPool *pool = g_thread_pool_new(download, NULL, PARALLEL_DOWNLOADS, FALSE, NULL);

	for (struct message request; !message_receive(socket, MAX_BUILD_ID_TEXT_SIZE, &request);
	     message_clear(&request))
		g_thread_pool_push(pool, g_strdup(request.body), NULL);
	g_thread_pool_free(pool, TRUE, TRUE);
}
