#include "user/sink/renderer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "user/output/summary.h"
#include "user/profile/merge.h"

struct renderer {
	const struct profile *profile;
	struct profile *with_inlines; /* made when it is first needed */
};

struct renderer *renderer_new(const struct profile *profile)
{
	return g_memdup2(&(struct renderer){ profile }, sizeof(struct renderer));
}

void renderer_free(struct renderer *renderer)
{
	g_clear_pointer(&renderer->with_inlines, profile_free);
	g_free(renderer);
}

/* The profile for the outputs that know only frames. */
static const struct profile *as_frames(struct renderer *renderer)
{
	if (renderer->profile->shows_inlines && !renderer->with_inlines)
		renderer->with_inlines = profile_with_inlines(renderer->profile);
	return renderer->with_inlines ?: renderer->profile;
}

void renderer_summarize(struct renderer *renderer, unsigned rows, FILE *out)
{
	if (profile_is_comparison(renderer->profile))
		write_changes(as_frames(renderer), rows, out);
	else
		write_summary(as_frames(renderer), rows, out);
}

int renderer_write(struct renderer *renderer, const struct format *format, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	FILE *out = copy < 0 ? NULL : fdopen(copy, "w");
	int err = out ? 0 : -errno;

	if (!out) {
		close(copy);
		return err;
	}
	errno = 0;
	err = format->write(format->holds_lines ? renderer->profile : as_frames(renderer), out);
	if (!err && (fflush(out) || ferror(out)))
		err = -(errno ?: EIO);
	fclose(out);
	return err;
}
