/* Writes the records of a jitdump. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PUT(file, type, ...)                                                                       \
	g_string_append_len(file, (const char *)(type[]){ __VA_ARGS__ },                           \
			    sizeof((type[]){ __VA_ARGS__ }))

static inline void put_jitdump_text(GString *file, const char *text)
{
	g_string_append_len(file, text, (gssize)strlen(text) + 1);
}

static inline void put_jitdump_header(GString *file)
{
	PUT(file, uint32_t, 0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0);
}

static inline void put_jitdump_load(GString *file, uint64_t time, uint64_t address,
				    const char *name)
{
	PUT(file, uint32_t, 0, 56 + strlen(name) + 1);
	PUT(file, uint64_t, time, 0, address, address, 0x20, 0);
	put_jitdump_text(file, name);
}
