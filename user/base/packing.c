#include "user/base/packing.h"

void pack_number(GByteArray *bytes, uint64_t number)
{
	g_byte_array_append(bytes, (const uint8_t *)&number, sizeof(number));
}

void pack_text(GByteArray *bytes, const char *text)
{
	size_t size = text ? strlen(text) + 1 : 0;

	pack_number(bytes, size);
	g_byte_array_append(bytes, (const uint8_t *)text, size);
}

const void *unpack_bytes(struct unpacker *from, size_t size)
{
	const uint8_t *bytes = from->next;

	from->is_broken |= size > from->left;
	if (from->is_broken || !size)
		return NULL;
	from->next += size;
	from->left -= size;
	return bytes;
}

uint64_t unpack_number(struct unpacker *from)
{
	uint64_t number = 0;
	const void *bytes = unpack_bytes(from, sizeof(number));

	if (bytes)
		memcpy(&number, bytes, sizeof(number));
	return number;
}

const char *unpack_text(struct unpacker *from)
{
	size_t size = unpack_number(from);
	const char *text = unpack_bytes(from, size);

	from->is_broken |= text && text[size - 1];
	return from->is_broken ? NULL : text;
}
