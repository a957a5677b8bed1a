#include "user/symbol/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "user/symbol/plt.h"

/* Back references let a short symbol stand for gigabytes, so the output is cut off. */
#define MAX_NAME_SIZE 4096

struct output {
	GString *name;
	jmp_buf full;
};

static void append(const char *text, size_t size, void *context)
{
	struct output *output = context;

	g_string_append_len(output->name, text, (gssize)size);
	if (output->name->len > MAX_NAME_SIZE)
		longjmp(output->full, 1);
}

static void demangle_into(struct output *output, const char *symbol)
{
	if (setjmp(output->full))
		return;
	/* Rust first, as its older scheme is also valid C++. */
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, output))
		return;
	g_string_truncate(output->name, 0);
	if (!cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, output))
		g_string_assign(output->name, symbol);
}

char *demangle(const char *symbol)
{
	g_autofree char *bare = g_strndup(symbol, strnlen(symbol, MAX_NAME_SIZE));
	bool is_stub = g_str_has_suffix(bare, PLT_SUFFIX);
	struct output output = { .name = g_string_new(NULL) };

	demangle_into(&output, g_strdelimit(bare, "@", '\0'));
	return g_string_free(g_string_append(output.name, is_stub ? PLT_SUFFIX : ""), FALSE);
}
