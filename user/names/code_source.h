/*
 * A code source names code: an address and a time give the function's span, its chain of inlined
 * functions with their files and lines, and a generation. A program has a list of sources, and the
 * first that knows an address names it.
 */
#pragma once

#include "user/profile/profile.h"
#include "vmmap/adapter/code_info.h"

/* How a source's names must be tidied before they are shown. */
enum name_form {
	NAME_IS_FINAL,
	NAME_OF_SYMBOL,
	NAME_IN_CODE_MAP,
};

/* A source's own structure begins with this one. Only `find` and `free` are required. */
struct code_source {
	enum name_form form;
	/* It rises whenever some answer may have changed. Until then, answers can be cached. */
	uint64_t changes;
	/* Its file is behind the ticks, so its answers may be corrected; see late_names.h. */
	bool is_behind;

	bool (*find)(struct code_source *source, const struct code_query *query,
		     struct code_info *info);
	/*
	 * Looks at its files again, once for each batch. Returns whether the tick program's
	 * settings must change.
	 */
	bool (*refresh)(struct code_source *source);
	/*
	 * Brings the source to the time of a tick. Ticks come in time order, and NULL stands for
	 * the present.
	 */
	void (*move_to)(struct code_source *source, const struct sample_record *tick);
	/* The path of the code map that it reads, or NULL if it has none. */
	const char *(*path)(const struct code_source *source);
	/* Says what was wrong with its input. */
	void (*report)(struct code_source *source, struct profile *profile);
	void (*free)(struct code_source *source);
};
