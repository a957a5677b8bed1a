#include "user/base/log.h"

#include <stdbool.h>
#include <stdio.h>

#include "user/base/text.h"

#define ERASE_LINE "\r\033[K"

static bool status_is_shown;
static GString *held;

void log_status(const char *text)
{
	flockfile(stderr);
	if (text || status_is_shown)
		fprintf(stderr, ERASE_LINE "%s", text ?: "");
	status_is_shown = text;
	funlockfile(stderr);
}

void log_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *line = text_printable(raw);

	if (held) {
		g_string_append_printf(held, "%s%s", held->len ? "; also, " : "", line);
		return;
	}
	/* The sink's thread logs while the loop shows its status. */
	flockfile(stderr);
	log_status(NULL);
	fprintf(stderr, "vmprof-bpf: %s\n", line);
	funlockfile(stderr);
}

void log_hold(void)
{
	held = g_string_new(NULL);
}

char *log_release(void)
{
	return g_string_free(g_steal_pointer(&held), FALSE);
}
