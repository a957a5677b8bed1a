/* Answers the questions of machine.h that are about running processes and their files. */
#pragma once

#include "user/source/machine.h"

ssize_t live_process_answer(struct question question, int fd, void *answer);
int live_process_open(const struct opening *opening);
