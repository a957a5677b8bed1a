/* The table of functions that Go's runtime needs, and that stripping therefore leaves. */
#pragma once

#include "user/symbol/symbol_table.h"

typedef void symbol_fn(void *context, const struct symbol *symbol);

/* Knows the table of Go 1.18 and later. The names last as long as the object. */
void go_list_functions(const struct object *object, symbol_fn *report, void *context);
