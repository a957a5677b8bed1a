#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline int input_as_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	return fd;
}

/* Reads all of a text, so that the sanitizer sees a bad pointer. */
static inline void touch(const char *text)
{
	g_free(g_strdup(text));
}
