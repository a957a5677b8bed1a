/* Checks the machine before a capture, so that a refusal can name its cause. */
#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

#include "user/source/procfs.h"

/* Each reports its failure. */
int check_kernel(bool allow_unsafe);
int check_procfs(void);
int check_btf(void);
int check_rate(unsigned frequency);
int check_process(pid_t pid_or_thread, struct process_status *status);

/* Exposed for tests. `signature` is Ubuntu's /proc/version_signature, or NULL. */
bool kernel_is_unsafe(const struct utsname *kernel, const char *signature);

/* The value of /proc/sys/kernel/NAME, or `fallback`. */
unsigned kernel_setting(const char *name, unsigned fallback);
