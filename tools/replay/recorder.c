#include "tools/replay/recorder.h"

#include <errno.h>
#include <zlib.h>

#include "tools/replay/recording.h"
#include "user/base/log.h"

struct recorder {
	struct machine machine;
	struct machine *recorded;
	gzFile file;
	uint64_t size;
};

static void write_entry(struct recorder *recorder, struct entry entry, const void *data)
{
	recorder->size += sizeof(entry) + entry.size;
	if (recorder->size > MAX_RECORDING_SIZE)
		return;
	gzwrite(recorder->file, &entry, sizeof(entry));
	if (entry.size)
		gzwrite(recorder->file, data, entry.size);
}

static bool next_batch(struct machine *machine, GPtrArray *events)
{
	struct recorder *recorder = (struct recorder *)machine;
	bool is_caught_up = recorder->recorded->next_batch(recorder->recorded, events);

	for (unsigned i = 0; i < events->len; i++) {
		const struct event *event = events->pdata[i];

		write_entry(recorder, (struct entry){ ENTRY_EVENT, event->size },
			    event_record(event));
	}
	write_entry(recorder, (struct entry){ ENTRY_BATCH_END, .result = is_caught_up }, NULL);
	return is_caught_up;
}

static bool make_room(struct machine *machine)
{
	struct machine *recorded = ((struct recorder *)machine)->recorded;

	return recorded->make_room(recorded);
}

static ssize_t ask(struct machine *machine, struct question question, int fd, void *answer)
{
	struct recorder *recorder = (struct recorder *)machine;
	ssize_t result = recorder->recorded->ask(recorder->recorded, question, fd, answer);

	write_entry(recorder, (struct entry){ ENTRY_ANSWER, MAX(result, 0), question, result },
		    answer);
	return result;
}

static int open_file(struct machine *machine, const struct opening *opening)
{
	struct recorder *recorder = (struct recorder *)machine;
	int fd = recorder->recorded->open(recorder->recorded, opening);
	uint64_t fingerprint = fd >= 0 && opening->is_binary ? binary_fingerprint(fd) : 0;

	write_entry(recorder,
		    (struct entry){ ENTRY_OPENING, sizeof(fingerprint),
				    question_of_opening(opening), MIN(fd, 0) },
		    &fingerprint);
	return fd;
}

static int tell(struct machine *machine, enum tick_map map, const void *key, const void *value)
{
	struct machine *recorded = ((struct recorder *)machine)->recorded;

	return recorded->tell(recorded, map, key, value);
}

struct recorder *recorder_new(struct machine *recorded, int fd)
{
	struct recording_header header = recording_header_of(&recorded->sampling);
	struct recorder recorder = {
		{ recorded->sampling, recorded->arena, next_batch, make_room, ask, open_file,
		  tell },
		recorded,
		gzdopen(fd, "wb1"),
		sizeof(header),
	};

	gzwrite(recorder.file, &header, sizeof(header));
	return g_memdup2(&recorder, sizeof(recorder));
}

struct machine *recorder_machine(struct recorder *recorder)
{
	return &recorder->machine;
}

int recorder_finish(struct recorder *recorder)
{
	bool is_cut = recorder->size > MAX_RECORDING_SIZE;
	int state;

	gzerror(recorder->file, &state);

	bool is_written = gzclose(recorder->file) == Z_OK && state == Z_OK;

	g_free(recorder);
	if (!is_written)
		return log_error(EIO, "the recording could not be written; choose another file");
	return is_cut ? log_error(
				EFBIG,
				"the recording was cut at its limit of 1 GiB; record for a shorter time")
		      : 0;
}
