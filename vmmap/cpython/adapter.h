#pragma once

#include "vmmap/vm.h"

extern const struct vm_adapter cpython_adapter;
