/* Numbers and texts in a run of bytes, for messages between processes of this one program. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

void pack_number(GByteArray *bytes, uint64_t number);
/* `text` may be NULL. */
void pack_text(GByteArray *bytes, const char *text);

/* Reads never leave the bytes. One that would gives zero or NULL, and sets `is_broken`. */
struct unpacker {
	const uint8_t *next;
	size_t left;
	bool is_broken;
};

uint64_t unpack_number(struct unpacker *from);
/* These two point into the bytes, at any alignment. */
const char *unpack_text(struct unpacker *from);
const void *unpack_bytes(struct unpacker *from, size_t size);
