/* The table of functions that Go's runtime needs, and that stripping therefore leaves. */
#pragma once

#include "vmmap/adapter/file_adapter.h"

/* The names of Go's sections come from src/cmd/link/internal/ld/elf.go. */
#define GO_TABLE_SECTION ".gopclntab"

/* Knows the table of Go 1.18 and later. */
void go_list_functions(struct target_file *file, function_fn *report, void *context);
