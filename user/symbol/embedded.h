/* ELF files that are stored inside another, as in an executable with a program appended to it. */
#pragma once

#include "user/symbol/object.h"
#include "vmmap/base/budget.h"

/* Returns the highest offset up to `offset` at which one may begin, or zero. */
uint64_t embedded_find_start(int fd, uint64_t offset, struct budget *budget);
/*
 * Opens a copy of the one at `start`. On success the budget has paid `cost` bytes of
 * EXPENSE_COPIED_FILES, which the caller refunds when it frees the object.
 */
int embedded_open(int fd, uint64_t start, struct budget *budget, struct object **object,
		  uint64_t *cost);
