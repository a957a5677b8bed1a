/* Tells the user about each profile of a capture, on standard error. */
#pragma once

#include "user/sink/renderer.h"

struct announcement_options {
	bool is_series; /* An interval gets only its new notes, and no summary. */
	unsigned rows;
};

struct announcer;

struct announcer *announcer_new(struct announcement_options options);
void announcer_free(struct announcer *announcer);
void announce(struct announcer *announcer, const struct profile *profile,
	      struct renderer *renderer);
