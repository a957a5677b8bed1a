#include "tests/unit/suite.h"
#include "vmmap/base/range_map.h"

#define ADDRESSES 256

static void agrees_with_an_array_of_every_address(void **state)
{
	for (unsigned seed = 0; seed < 50; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct range_map *map = range_map_new(NULL);
		int owners[ADDRESSES] = { 0 };

		for (int owner = 1; owner < 100; owner++) {
			int start = g_rand_int_range(random, 0, ADDRESSES - 1);
			int end = g_rand_int_range(random, start + 1, MIN(start + 40, ADDRESSES));

			for (int address = start; address < end; address++)
				owners[address] = owner;
			range_map_insert(map, (struct span){ start, end },
					 g_rc_box_dup(sizeof(owner), &owner));

			struct range_map *copy = range_map_copy(map);

			range_map_free(map);
			map = copy;
			for (int address = 0; address < ADDRESSES; address++) {
				const int *found = range_map_find(map, address);

				assert_int_equal(found ? *found : 0, owners[address]);
			}
		}
		range_map_free(map);
	}
}

SUITE(cmocka_unit_test(agrees_with_an_array_of_every_address))
