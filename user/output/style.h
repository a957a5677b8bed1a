/* Emphasis for terminals. The texts are empty where it is not wanted. */
#pragma once

#include <stdio.h>

struct style {
	const char *bold, *faint, *good, *bad, *plain;
};

/* Honours NO_COLOR and TERM=dumb. */
struct style style_for(FILE *out);
