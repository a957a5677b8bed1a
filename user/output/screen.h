/* The terminal that `top` draws on. It is put back as it was however the program ends. */
#pragma once

#include "user/profile/profile.h"

struct screen_view {
	const struct profile *profile;
	bool is_paused, sorts_by_total;
	int first_row; /* drawing keeps it within the table */
};

int screen_open(void);
void screen_close(void);
void screen_draw(struct screen_view *view);
/* Takes in a new size, and applies the keys that were pressed. Returns whether to go on. */
bool screen_attend(struct screen_view *view);
