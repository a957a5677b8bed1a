/* Makes a site, with its frame, of what the code sources said about an address. */
#pragma once

#include "user/names/code_source.h"
#include "user/names/file_frames.h"
#include "user/names/late_names.h"
#include "user/names/site.h"

/* What naming needs of one program. */
struct naming {
	struct profile *profile;
	struct file_frames *file_frames;
	struct late_names *late;
	const struct address_space *space;
	const struct vm_set *vms;
	struct target *target;
};

/* What is known of an address. */
struct finding {
	const struct code_query *query;
	const struct mapping *mapping;	  /* NULL if it is in none. */
	const struct code_source *source; /* NULL if none knew it. */
	const struct code_info *info;
	bool may_be_corrected; /* By a source that is behind. */
};

struct site site_of_finding(const struct naming *naming, const struct finding *finding);
