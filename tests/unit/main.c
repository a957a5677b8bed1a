#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/suite.h"

static GArray *all_tests;

void suite_register(const struct CMUnitTest *tests, size_t count)
{
	if (!all_tests)
		all_tests = g_array_new(FALSE, FALSE, sizeof(*tests));
	g_array_append_vals(all_tests, tests, count);
}

int file_holding(const void *bytes, size_t size)
{
	int fd = memfd_create("test", MFD_CLOEXEC);

	assert_int_equal(write(fd, bytes, size), size);
	return fd;
}

int main(void)
{
	return _cmocka_run_group_tests("unit", (void *)all_tests->data, all_tests->len, NULL,
				       NULL) != 0;
}
