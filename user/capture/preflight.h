/* Checks the machine before a capture, so that a refusal can name its cause. */
#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

int preflight_check(unsigned frequency, bool allow_unsafe_kernel);

/* Exposed for tests. `signature` is Ubuntu's /proc/version_signature, or NULL. */
bool kernel_is_unsafe(const struct utsname *kernel, const char *signature);

/* The value of /proc/sys/kernel/NAME, or `fallback`. */
unsigned kernel_setting(const char *name, unsigned fallback);
