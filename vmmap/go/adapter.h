#pragma once

#include "vmmap/adapter/file_adapter.h"

extern const struct file_adapter go_adapter;
