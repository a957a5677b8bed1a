/* Hands a finished profile to the user: the summary and the files. */
#pragma once

#include "user/cli/options.h"
#include "user/profile/profile.h"

struct delivery;

/* Refuses outputs that cannot be written. */
int delivery_new(const struct options *options, struct delivery **delivery);
void delivery_free(struct delivery *delivery);

/* Call once, or once for each interval of --every. A failure is reported and remembered. */
void deliver_capture(struct delivery *delivery, struct profile *profile);
bool delivery_has_failed(const struct delivery *delivery);

/*
 * Writes what `make_profile` makes of saved files, or with no output prints its summary. A
 * comparison's is always printed. Returns the exit status.
 */
int deliver_saved(struct options *options,
		  int (*make_profile)(struct options *, struct profile **));
