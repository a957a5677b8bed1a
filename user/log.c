#include "user/log.h"

#include <stdbool.h>
#include <stdio.h>

#include "user/profile/text.h"

#define ERASE_LINE "\r\033[K"

static bool status_is_shown;

void log_status(const char *text)
{
	if (text || status_is_shown)
		fprintf(stderr, ERASE_LINE "%s", text ?: "");
	status_is_shown = text;
}

void log_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *line = text_printable(raw);

	log_status(NULL);
	fprintf(stderr, "vmprof-bpf: %s\n", line);
}
