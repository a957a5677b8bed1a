/* The table of functions that Go's runtime needs, and that stripping therefore leaves. */
#pragma once

#include "vmmap/adapter/file_adapter.h"

/* The names of Go's sections come from src/cmd/link/internal/ld/elf.go. */
#define GO_TABLE_SECTION ".gopclntab"

/* Lists nothing for a version before 1.18, or if the table does not say where the code starts. */
void go_list_functions(struct target_file *file, function_fn *report, void *context);
