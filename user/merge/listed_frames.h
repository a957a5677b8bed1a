/* Puts the frames that the tick read from each VM's list in their places among the native ones. */
#pragma once

#include "user/merge/trace.h"

/* Each run of them takes the place of the native frame that interprets it. No anchor is left. */
void trace_place_listed_frames(struct trace *trace);
