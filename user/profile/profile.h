/* Counted stacks of named frames. Every output is made from this and nothing else. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Of what is saved in a pprof file beyond pprof's own fields. */
#define PROFILE_FORMAT_VERSION 1

#define UNKNOWN_FRAME "[unknown]"
#define TRUNCATED_FRAME "[truncated]"
#define GAP_FRAME "[missing frames]"
#define LOST_FRAME "[lost]"
#define NO_TAG "(no tag)"

typedef uint32_t frame_id;
/* Of code that a stack leaves out. */
#define NO_FRAME UINT32_MAX

/* Saved profiles hold these numbers, and those of flaws, so new ones go last. */
enum frame_kind {
	FRAME_PROCESS,
	FRAME_MANAGED,
	FRAME_TAG, /* a VM's tag, or the entry under it */
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_MARK, /* stands for what is missing */
	FRAME_KIND_COUNT,
};

/* A file's code, at the addresses that the file itself gives it. */
struct module {
	const char *path;
	const char *build_id; /* or NULL */
	uint64_t start, end, file_offset;
};

/* A place in the source. Where code was inlined, a list that ends with the physical function. */
struct source_line {
	const char *function, *file;
	uint64_t number;
	const struct source_line *inlined_into;
};

struct frame {
	const char *name;
	enum frame_kind kind;
	const struct module *module;	/* or NULL */
	uint64_t address;		/* in the module: the first pc that was seen */
	const struct source_line *line; /* or NULL */
};

#define TEXT_LABEL_COUNT 7

extern const char *const label_keys[TEXT_LABEL_COUNT];

/* Strings come from profile_text(); NULL where a label does not apply. */
struct labels {
	union {
		struct {
			const char *process, *thread;
			const char *vm, *vm_tag, *vm_entry;
			const char *cgroup, *container;
		};
		const char *texts[TEXT_LABEL_COUNT];
	};
	uint64_t pid;
	uint32_t flaws; /* a bit for each enum flaw */
	uint32_t side;	/* enum side */
};

struct stack {
	uint64_t count;
	/* Everything from here on is the stack's identity. */
	struct labels labels;
	uint32_t depth;
	frame_id frames[]; /* root first */
};

/* Why a sample has no stack, or less than a whole one. */
enum flaw {
	FLAW_RING_FULL,
	FLAW_TOO_DEEP,
	FLAW_NO_RULE,
	FLAW_BROKEN_CHAIN,
	FLAW_UNREADABLE,
	FLAW_PAST_COPY,
	FLAW_STALE_RULES,
	FLAW_STACK_UNAVAILABLE,
	FLAW_UNKNOWN_PROGRAM,
	FLAW_NATIVE_GAP,
	FLAW_CALLER_GAP,
	FLAW_UNPLACED,
	FLAW_LOST_IN_FILE,
	FLAW_TRUNCATED_IN_FILE,
	FLAW_GAP_IN_FILE,
	FLAW_32_BITS,
	FLAW_SKIPPED,
	FLAW_COUNT,
};

struct flaw_description {
	const char *mark; /* the frame that shows it */
	const char *reason;
};

extern const struct flaw_description flaw_descriptions[FLAW_COUNT];

/* In a comparison. All other stacks are BEFORE. */
enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT
};

struct comparison {
	uint64_t totals[SIDE_COUNT];
	double weights[SIDE_COUNT]; /* of one count; zero unless the profile is a comparison */
	bool is_absolute;	    /* else the weights make each side add up to one */
};

struct profile {
	/* What a count is, in pprof's terms. Only other tools' files have other than samples. */
	const char *quantity, *unit;
	int64_t start_time; /* nanoseconds since the epoch */
	int64_t duration;   /* nanoseconds */
	int64_t period;	    /* nanoseconds of CPU time that one sample stands for, or zero */
	uint64_t total;
	uint64_t finished_by_loader; /* samples whose walk wanted a rule that the kernel lacked */
	uint64_t before_vm_was_read; /* samples of a starting VM, from before its descriptor */
	uint64_t flawed[FLAW_COUNT];
	const char *title;
	bool is_foreign;    /* some of it is from a file that does not tell of VMs */
	bool is_of_one_tag; /* as a filter has left it */
	bool shows_inlines; /* as frames, in the outputs that know only frames */
	struct comparison comparison;

	GArray *frames;	    /* struct frame, by frame_id */
	GPtrArray *modules; /* struct module */
	GPtrArray *stacks;  /* struct stack */
	GPtrArray *vms;	    /* a line for each VM that was found */
	GPtrArray *notes;   /* what the reader should know, a line each */

	struct profile_index *index;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
/* Moves the contents to a new profile. Only the period, title and shows_inlines stay behind. */
struct profile *profile_detach(struct profile *profile);

/* Returns `raw` made safe as a frame or label. Equal texts get equal pointers. */
const char *profile_text(struct profile *profile, const char *raw);
const struct module *profile_module(struct profile *profile, const struct module *module);
/* Its texts may be raw, but `inlined_into` must come from here. */
const struct source_line *profile_line(struct profile *profile, struct source_line line);
/* Frames that differ only in address are one. The name may be raw. */
frame_id profile_frame(struct profile *profile, struct frame frame);
/* A frame that is like no other, so that it can be revised when more is known. */
frame_id profile_provisional_frame(struct profile *profile, struct frame frame);
void profile_revise_frame(struct profile *profile, frame_id draft, struct frame frame);

void profile_add(struct profile *profile, const struct labels *labels, const frame_id *frames,
		 uint32_t depth, uint64_t count);
/* Adds a line to `profile->vms` or `profile->notes`, unless it is there. */
void profile_say(GPtrArray *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline const struct frame *profile_frame_at(const struct profile *profile, frame_id id)
{
	return &g_array_index(profile->frames, struct frame, id);
}

static inline bool profile_counts_samples(const struct profile *profile)
{
	return !strcmp(profile->quantity, "samples");
}

static inline bool profile_is_comparison(const struct profile *profile)
{
	return profile->comparison.weights[AFTER] > 0;
}

/* How many frames, from the root, the two stacks spell alike. */
uint32_t profile_common_depth(const struct profile *profile, const struct stack *a,
			      const struct stack *b);
/* The stacks in the order of their names, so that those with a common root are neighbours. */
GPtrArray *profile_sorted_stacks(const struct profile *profile);
