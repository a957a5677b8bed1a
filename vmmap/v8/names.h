/* Spells a JavaScript function one way, whichever tier made its code. */
#pragma once

#include "vmmap/vm.h"

/* `raw` is from a perf map or a jitdump, as in "JS:*name file:line:column". */
struct vm_name v8_name_from_code_map(const char *raw);
