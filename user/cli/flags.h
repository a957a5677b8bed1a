/* Each flag: who takes it, what it means, and how its value is read. */
#pragma once

#include "user/cli/options.h"

#define IN(subcommand) (1U << (subcommand))

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that the table reads best
struct flag {
	char letter; /* or zero */
	const char *name;
	const char *value; /* what --help calls it; NULL if it has none; in brackets if optional */
	unsigned subcommands;
	const char *help;
	/* Reads the value into the options' member at `offset`. Reports a failure. */
	int (*read)(const char *flag, const char *text, void *member);
	size_t offset;
};

/* Ends with one that has no name. */
extern const struct flag flags[];
