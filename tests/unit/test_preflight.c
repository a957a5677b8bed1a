#include "tests/unit/suite.h"
#include "user/source/preflight.h"

static void tells_unsafe_kernels_by_their_upstream_version(void **state)
{
	static const struct {
		bool is_unsafe;
		struct utsname kernel;
		const char *signature;
	} cases[] = {
		{ false, { .release = "5.18.19" } },
		{ true, { .release = "5.19.0-rc1" } },
		{ true, { .release = "6.1.35" } },
		{ false, { .release = "6.1.36" } },
		{ true, { .release = "6.2" } },
		{ true, { .release = "6.3.9-arch1-1" } },
		{ false, { .release = "6.3.10" } },
		{ true,
		  { .release = "6.1.0-9-amd64",
		    .version = "#1 SMP Debian 6.1.27-1 (2023-05-08)" } },
		{ false,
		  { .release = "6.1.0-37-amd64",
		    .version = "#1 SMP Debian 6.1.140-1 (2025-05-22)" } },
		{ false, { .release = "6.1.0-1036-oem" }, "Ubuntu 6.1.0-1036.36-oem 6.1.77\n" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(kernel_is_unsafe(&cases[i].kernel, cases[i].signature),
				 cases[i].is_unsafe);
}

SUITE(cmocka_unit_test(tells_unsafe_kernels_by_their_upstream_version))
