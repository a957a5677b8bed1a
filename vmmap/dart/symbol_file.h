/*
 * The SDK ships dartvm.sym beside its stripped JIT VM, to name the VM's C++ functions. The format
 * is that of runtime/tools/dart_profiler_symbols.py.
 */
#pragma once

#include <stdint.h>

struct dart_symbol_file;

/* Returns a reference-counted box, or NULL if `fd` holds something else. */
struct dart_symbol_file *dart_symbol_file_read(int fd);
/* `address` is the ELF file's own. Returns NULL if no function holds it. */
const char *dart_symbol_file_find(const struct dart_symbol_file *file, uint64_t address);
