/* Each returns the exit status. */
#pragma once

#include "user/cli/options.h"

int run_record(struct options *options);
int run_report(struct options *options);
int run_diff(struct options *options);
int run_top(struct options *options);
int run_doctor(struct options *options);
