#pragma once

#include "user/cli/options.h"

void print_help(enum subcommand subcommand);
