/* A machine that passes everything on to another, and writes down what that said. */
#pragma once

#include "user/source/machine.h"

struct recorder;

/* It takes over `fd`. */
struct recorder *recorder_new(struct machine *recorded, int fd);
struct machine *recorder_machine(struct recorder *recorder);
/* Frees the recorder. It reports a recording that is not whole. */
int recorder_finish(struct recorder *recorder);
