#include "vmmap/cpython/function.h"

#define MAX_TEXT_LENGTH 2048
/* The size of _Py_CODEUNIT, in Include/internal/pycore_code.h or pycore_structs.h. */
#define CODE_UNIT_SIZE 2
/* From 3.14 a frame refers to its code by a _PyStackRef, of Include/internal/pycore_stackref.h. */
#define REFERENCE_TAG_BITS 7ULL
/*
 * A text that is not ASCII has the length and address of its UTF-8 form before its characters. See
 * PyCompactUnicodeObject, in Include/cpython/unicodeobject.h.
 */
#define UTF8_FORM_SIZE 16

enum part {
	CODE,
	NAME,
	FILE_NAME,
	LINES
};

/* The bits of a text's state, in PyASCIIObject of the same file. */
enum {
	TEXT_WIDTH_SHIFT = 2,
	TEXT_WIDTH_MASK = 7,
	TEXT_IS_COMPACT = 1 << 5,
	TEXT_IS_ASCII = 1 << 6
};

/*
 * A row of co_linetable begins with the bits 1FFFFLLL: its form, and its code units less one. The
 * forms are _PyCodeLocationInfoKind, in Include/cpython/code.h.
 */
enum {
	ROW_START = 0x80,
	ONE_LINE_FORM = 10,
	NO_COLUMNS_FORM = 13,
	LONG_FORM,
	NO_LINE_FORM,
	VARINT_BITS = 6,
	VARINT_GOES_ON = 1 << VARINT_BITS
};

void cpython_describe_function(const struct cpython_layout *layout, struct vm_function *function)
{
	uint16_t text_header = layout->text.ascii_data + UTF8_FORM_SIZE;

	/* A text's characters are at most four bytes wide, but the object may end before that. */
	*function = (struct vm_function){
		.pointer = layout->frame.code,
		.pointer_mask = ~REFERENCE_TAG_BITS,
		.serial = layout->code.version,
		.size = layout->code.instructions,
		.parts = {
			[NAME - 1] = { layout->code.name, layout->text.length, text_header, { sizeof(gunichar), 1 } },
			[FILE_NAME - 1] = { layout->code.file, layout->text.length, text_header, { sizeof(gunichar), 1 } },
			[LINES - 1] = { layout->code.lines, layout->bytes.length, layout->bytes.data, { 1 } },
		},
	};
}

/* Returns zero if the copy ends before the number does. */
static uint32_t number_at(const struct vm_function_copy *copy, enum part part, size_t offset,
			  size_t size)
{
	uint32_t number = 0;

	if (offset < copy->sizes[part] && size <= copy->sizes[part] - offset)
		memcpy(&number, copy->parts[part] + offset, size);
	return number;
}

static char *read_text(const struct cpython_layout *layout, const struct vm_function_copy *copy,
		       enum part part)
{
	uint32_t state = number_at(copy, part, layout->text.state, 1);
	uint32_t length = number_at(copy, part, layout->text.length, sizeof(length));
	size_t width = state >> TEXT_WIDTH_SHIFT & TEXT_WIDTH_MASK;
	size_t start = layout->text.ascii_data + (state & TEXT_IS_ASCII ? 0 : UTF8_FORM_SIZE);

	if (!(state & TEXT_IS_COMPACT) || width > sizeof(gunichar))
		return NULL;

	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < MIN(length, MAX_TEXT_LENGTH); i++) {
		gunichar character = number_at(copy, part, start + i * width, width);

		g_string_append_unichar(text, character && g_unichar_validate(character) ? character
											 : 0xfffd);
	}
	return g_string_free(text, FALSE);
}

static uint32_t signed_varint(const uint8_t *at, const uint8_t *end)
{
	uint32_t value = 0;

	for (int shift = 0; at < end && shift < 32; shift += VARINT_BITS) {
		value |= (uint32_t)(*at % VARINT_GOES_ON) << shift;
		if (!(*at++ & VARINT_GOES_ON))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/*
 * Returns the size of the code that the table covers. If the copy holds only the start of the
 * table, the rest of the code has no lines.
 */
static uint32_t read_lines(const struct cpython_layout *layout, const struct vm_function_copy *copy,
			   const char *file, GArray *lines)
{
	size_t size = MIN(copy->sizes[LINES],
			  (size_t)layout->bytes.data +
				  number_at(copy, LINES, layout->bytes.length, sizeof(uint32_t)));
	uint32_t line = number_at(copy, CODE, layout->code.first_line, sizeof(line)), offset = 0;
	const uint8_t *table = copy->parts[LINES];

	for (size_t at = layout->bytes.data; at < size; at++) {
		unsigned form = table[at] >> 3 & 15;

		if (!(table[at] & ROW_START))
			continue;
		if (form == NO_COLUMNS_FORM || form == LONG_FORM)
			line += signed_varint(table + at + 1, table + size);
		else if (form >= ONE_LINE_FORM && form != NO_LINE_FORM)
			line += form - ONE_LINE_FORM;
		code_lines_add(lines, offset, form == NO_LINE_FORM ? 0 : line, file);
		offset += ((table[at] & 7) + 1) * CODE_UNIT_SIZE;
	}
	code_lines_add(lines, offset, 0, file);
	return offset;
}

struct code_entry *cpython_read_function(const struct cpython_layout *layout,
					 const struct vm_function_copy *copy)
{
	g_autofree char *name = read_text(layout, copy, NAME),
			*file = read_text(layout, copy, FILE_NAME);
	uint64_t start = copy->address + layout->code.instructions;

	if (!name || !file)
		return NULL;

	struct code_entry *entry =
		code_entry_new((struct span){ start, start }, *name ? name : "[unnamed]");

	entry->lines = code_lines_new();
	entry->span.end += read_lines(layout, copy, file, entry->lines);
	return entry;
}
