#include "vmmap/base/range_map.h"

struct range_map {
	GTree *by_end; /* of disjoint struct range, each its own key */
	GDestroyNotify clear;
};

static int compare_ends(const void *a, const void *b, void *unused)
{
	uint64_t left = ((const struct range *)a)->span.end;
	uint64_t right = ((const struct range *)b)->span.end;

	return (left > right) - (left < right);
}

static void add(struct range_map *map, struct span span, void *value)
{
	struct range range = { span, value };

	g_tree_insert(map->by_end, g_memdup2(&range, sizeof(range)), NULL);
}

static struct range *next_range(const struct range_map *map, uint64_t address)
{
	GTreeNode *node = g_tree_upper_bound(map->by_end, &(struct range){ .span.end = address });

	return node ? g_tree_node_key(node) : NULL;
}

struct range_map *range_map_new(GDestroyNotify clear)
{
	struct range_map *map = g_new(struct range_map, 1);

	*map = (struct range_map){ g_tree_new_full(compare_ends, NULL, g_free, NULL), clear };
	return map;
}

struct range_map *range_map_copy(const struct range_map *map)
{
	struct range_map *copy = range_map_new(map->clear);

	for (GTreeNode *n = g_tree_node_first(map->by_end); n; n = g_tree_node_next(n)) {
		const struct range *range = g_tree_node_key(n);

		add(copy, range->span, g_rc_box_acquire(range->value));
	}
	return copy;
}

void range_map_free(struct range_map *map)
{
	for (GTreeNode *n = g_tree_node_first(map->by_end); n; n = g_tree_node_next(n))
		g_rc_box_release_full(((struct range *)g_tree_node_key(n))->value, map->clear);
	g_tree_destroy(map->by_end);
	g_free(map);
}

bool range_map_remove(struct range_map *map, struct span span)
{
	bool overlapped = false;

	for (struct range *node;
	     (node = next_range(map, span.start)) && node->span.start < span.end;) {
		struct range old = *node;

		g_tree_remove(map->by_end, node);
		if (old.span.start < span.start)
			add(map, (struct span){ old.span.start, span.start },
			    g_rc_box_acquire(old.value));
		if (old.span.end > span.end)
			add(map, (struct span){ span.end, old.span.end },
			    g_rc_box_acquire(old.value));
		g_rc_box_release_full(old.value, map->clear);
		overlapped = true;
	}
	return overlapped;
}

bool range_map_insert(struct range_map *map, struct span span, void *value)
{
	bool overlapped = range_map_remove(map, span);

	add(map, span, value);
	return overlapped;
}

const struct range *range_map_next(const struct range_map *map, uint64_t address)
{
	return next_range(map, address);
}

void *range_map_find(const struct range_map *map, uint64_t address)
{
	const struct range *range = next_range(map, address);

	return range && range->span.start <= address ? range->value : NULL;
}

size_t range_map_size(const struct range_map *map)
{
	return g_tree_nnodes(map->by_end);
}
