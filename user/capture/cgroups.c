#include "user/capture/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "user/base/log.h"

#define MAX_CACHED 4096

/* "docker-ID.scope" with the systemd driver, "docker/ID" without; but not Podman's monitor. */
#define CONTAINER_PATTERN                                                                          \
	".*/(?:(?:docker|libpod|crio|cri-containerd|nerdctl)-|[^/]*:(?:cri-containerd|docker):)?"  \
	"([0-9a-f]{64})(?:\\.scope)?(?:/|$)"

struct cgroups {
	struct sampler *sampler;
	GHashTable *by_id;
};

static void free_names(void *item)
{
	struct cgroup_names *names = item;

	g_free(names->path);
	g_free(names->container);
	g_free(names);
}

struct cgroups *cgroups_new(struct sampler *sampler)
{
	struct cgroups *cgroups = g_new(struct cgroups, 1);

	*cgroups = (struct cgroups){ sampler, g_hash_table_new_full(NULL, NULL, NULL, free_names) };
	return cgroups;
}

void cgroups_free(struct cgroups *cgroups)
{
	g_hash_table_unref(cgroups->by_id);
	g_free(cgroups);
}

char *cgroup_container(const char *path)
{
	static GRegex *pattern;
	g_autoptr(GMatchInfo) match = NULL;

	if (!pattern)
		pattern = g_regex_new(CONTAINER_PATTERN, G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
	return g_regex_match(pattern, path, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static char *path_of(struct sampler *sampler, uint64_t id)
{
	g_autoptr(GString) path = g_string_new(NULL);
	struct cgroup_node node;

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && sampler_cgroup_node(sampler, id, &node);
	     depth++) {
		if (!node.parent)
			return g_strdup(path->len ? path->str : "/");
		g_string_prepend_c(g_string_prepend(path, node.name), '/');
		id = node.parent;
	}
	return path->len ? g_strconcat("...", path->str, NULL) : NULL;
}

const struct cgroup_names *cgroups_find(struct cgroups *cgroups, uint64_t id)
{
	struct cgroup_names *names = g_hash_table_lookup(cgroups->by_id, GSIZE_TO_POINTER(id));
	char *path = names ? NULL : path_of(cgroups->sampler, id);

	if (!path)
		return names;
	if (g_hash_table_size(cgroups->by_id) == MAX_CACHED)
		g_hash_table_remove_all(cgroups->by_id);
	names = g_new(struct cgroup_names, 1);
	*names = (struct cgroup_names){ path, cgroup_container(path) };
	g_hash_table_insert(cgroups->by_id, GSIZE_TO_POINTER(id), names);
	return names;
}

int cgroup_open(const char *path)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *folder = g_build_filename(roots[i], path, NULL);
		int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		struct statfs system;

		if (fd >= 0 && !fstatfs(fd, &system) && system.f_type == CGROUP2_SUPER_MAGIC)
			return fd;
		if (fd >= 0)
			close(fd);
	}
	return log_error(
		ENOENT,
		"%s is not a cgroup v2; give its folder, or the path after 0:: in /proc/PID/cgroup",
		path);
}
