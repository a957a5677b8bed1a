#pragma once

#include "vmmap/vm.h"

extern const struct vm_adapter described_adapter;
