#include "user/world/cgroups.h"

#define MAX_CACHED 4096

/* "docker-ID.scope" with the systemd driver, "docker/ID" without; but not Podman's monitor. */
#define CONTAINER_PATTERN                                                                          \
	".*/(?:(?:docker|libpod|crio|cri-containerd|nerdctl)-|[^/]*:(?:cri-containerd|docker):)?"  \
	"([0-9a-f]{64})(?:\\.scope)?(?:/|$)"

struct cgroups {
	struct machine *machine;
	GHashTable *by_id;
};

static void free_names(void *item)
{
	struct cgroup_names *names = item;

	g_free(names->path);
	g_free(names->container);
	g_free(names);
}

struct cgroups *cgroups_new(struct machine *machine)
{
	struct cgroups *cgroups = g_new(struct cgroups, 1);

	*cgroups = (struct cgroups){ machine, g_hash_table_new_full(NULL, NULL, NULL, free_names) };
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

static char *path_of(struct machine *machine, uint64_t id)
{
	g_autoptr(GString) path = g_string_new(NULL);
	struct cgroup_node node;

	for (int depth = 0; depth < MAX_CGROUP_DEPTH; depth++) {
		if (machine_ask(
			    machine,
			    (struct question){ FACT_CGROUP, .address = id, .size = sizeof(node) },
			    &node))
			break;
		node.name[sizeof(node.name) - 1] = '\0';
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
	char *path = names ? NULL : path_of(cgroups->machine, id);

	if (!path)
		return names;
	if (g_hash_table_size(cgroups->by_id) == MAX_CACHED)
		g_hash_table_remove_all(cgroups->by_id);
	names = g_new(struct cgroup_names, 1);
	*names = (struct cgroup_names){ path, cgroup_container(path) };
	g_hash_table_insert(cgroups->by_id, GSIZE_TO_POINTER(id), names);
	return names;
}
