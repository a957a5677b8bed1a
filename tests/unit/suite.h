/* Each file of tests declares one suite, and main.c runs them all. */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void suite_register(const struct CMUnitTest *tests, size_t count);

#define SUITE(...)                                                                                 \
	__attribute__((constructor)) static void register_suite(void)                              \
	{                                                                                          \
		static const struct CMUnitTest tests[] = { __VA_ARGS__ };                          \
		suite_register(tests, G_N_ELEMENTS(tests));                                        \
	}

/* Frees `actual`. */
#define assert_text(actual, expected)                                                              \
	do {                                                                                       \
		g_autofree char *text = (actual);                                                  \
		assert_string_equal(text, expected);                                               \
	} while (0)

/* A descriptor of a new file with no name. */
int file_holding(const void *bytes, size_t size);
