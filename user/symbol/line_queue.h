/*
 * Puts off source lines until a profile is complete. Loading DWARF takes long enough for a brief
 * process to come and go unseen, and this way only one file's is in memory at a time.
 */
#pragma once

#include "user/profile/profile.h"
#include "user/symbol/binary.h"

struct line_queue;

struct line_queue *line_queue_new(struct profile *profile);
/* Moves the waiting frames to a new queue, which goes with what profile_detach() returned. */
struct line_queue *line_queue_detach(struct line_queue *queue, struct profile *detached);
void line_queue_free(struct line_queue *queue);

/* Like profile_frame(), for a frame in `binary` that is to get its line. */
frame_id line_queue_frame(struct line_queue *queue, struct binary *binary, struct frame frame);
void line_queue_resolve(struct line_queue *queue);
