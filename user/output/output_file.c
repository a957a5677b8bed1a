/*
 * The profile goes to a new file that then takes the old one's name. A failure thus leaves an
 * older file whole, and root never writes through a link that someone put in the way.
 */
#include "user/output/output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/base/log.h"
#include "user/base/text.h"

/* UTC, so that names sort by time all year round. A single capture's name has another form. */
#define STAMP_FORMAT "-%Y%m%dT%H%M%S"
#define STAMP_PATTERN "-[0-9]{8}T[0-9]{6}\\.[0-9]{3}Z"

struct output_file {
	const struct format *format;
	char *path, *name, *draft_name;
	int folder_fd;
	uid_t owner;
	gid_t group;
};

static int create_draft(const struct output_file *file)
{
	int fd = openat(file->folder_fd, file->draft_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			0666);

	return fd < 0 ? -errno : fd;
}

/* Returns NULL, or what is wrong. */
static const char *try_out(const struct output_file *file)
{
	struct stat old;

	if (file->folder_fd < 0)
		return strerror(errno);
	if (fstatat(file->folder_fd, file->name, &old, AT_SYMLINK_NOFOLLOW)) {
		if (errno != ENOENT)
			return strerror(errno);
	} else if (!S_ISREG(old.st_mode)) {
		return S_ISLNK(old.st_mode) ? "it is a symbolic link" : "it is not a regular file";
	} else if (faccessat(file->folder_fd, file->name, W_OK, AT_EACCESS)) {
		return strerror(errno);
	}

	int fd = create_draft(file);

	if (fd < 0)
		return strerror(-fd);

	const char *problem = write(fd, "", 1) < 0 ? strerror(errno) : NULL;

	close(fd);
	unlinkat(file->folder_fd, file->draft_name, 0);
	return problem;
}

int output_file_new(const char *path, const struct format *format, uid_t owner, gid_t group,
		    struct output_file **out)
{
	g_autofree char *folder = g_path_get_dirname(path);
	struct output_file *file = g_new(struct output_file, 1);

	*file = (struct output_file){
		.format = format,
		.path = g_strdup(path),
		.name = g_path_get_basename(path),
		.draft_name = g_strdup_printf(".vmprof-%08x%08x", g_random_int(), g_random_int()),
		.owner = owner,
		.group = group,
	};
	file->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	const char *problem = strcmp(path, STANDARD_OUTPUT) ? try_out(file) : NULL;

	if (!strcmp(path, STANDARD_OUTPUT) && format->holds_lines && isatty(STDOUT_FILENO))
		problem = "pprof is binary, and this is a terminal";
	if (problem) {
		output_file_free(file);
		return log_error(EIO, "cannot write %s (%s); choose another file with -o", path,
				 problem);
	}
	*out = file;
	return 0;
}

void output_file_free(struct output_file *file)
{
	if (file->folder_fd >= 0)
		close(file->folder_fd);
	g_free(file->path);
	g_free(file->name);
	g_free(file->draft_name);
	g_free(file);
}

static int fill_draft(const struct output_file *file, int fd, const struct profile *profile)
{
	FILE *out = fdopen(fd, "w");

	errno = 0;

	int err = file->format->write(profile, out);

	if (!err && (fflush(out) || ferror(out) || fsync(fd)))
		err = -(errno ?: EIO);
	/* Some file systems have no owners to set, which is no reason to lose a profile. */
	if (!err && fchown(fd, file->owner, file->group))
		log_line("%s stays root's: %s", file->path, strerror(errno));
	fclose(out);
	return err;
}

static int write_as(const struct output_file *file, const char *name, const struct profile *profile,
		    const char *remark)
{
	g_autofree char *raw_path = g_strdup_printf(
		"%.*s%s", (int)(strlen(file->path) - strlen(file->name)), file->path, name);
	g_autofree char *path = text_printable(raw_path);
	int fd = create_draft(file);
	int err = fd < 0 ? fd : fill_draft(file, fd, profile);

	if (!err && renameat(file->folder_fd, file->draft_name, file->folder_fd, name))
		err = -errno;
	if (!err) {
		fprintf(stderr, "Wrote %s%s\n", path, remark);
		return 0;
	}
	if (fd >= 0)
		unlinkat(file->folder_fd, file->draft_name, 0);
	return log_error(-err, "cannot write %s (%s); any older file of that name is unchanged",
			 path, strerror(-err));
}

int output_file_write(const struct output_file *file, const struct profile *profile)
{
	if (strcmp(file->path, STANDARD_OUTPUT) != 0)
		return write_as(file, file->name, profile, "");

	int err = file->format->write(profile, stdout);

	if (!err && (fflush(stdout) || ferror(stdout)))
		err = -errno;
	/* A reader such as head may well have seen enough. */
	return !err || err == -EPIPE
		       ? 0
		       : log_error(-err,
				   "cannot write to standard output (%s); choose a file with -o",
				   strerror(-err));
}

/* `newest` is kept even if the clock was set back. */
static void prune(const struct output_file *file, const char *stem, const char *newest,
		  unsigned keep)
{
	g_autofree char *prefix = g_regex_escape_string(stem, -1);
	g_autofree char *suffix = g_regex_escape_string(file->name + strlen(stem), -1);
	g_autofree char *pattern = g_strconcat("^", prefix, STAMP_PATTERN, suffix, "\\z", NULL);
	g_autoptr(GRegex) series = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	struct dirent **entries;
	int count = scandirat(file->folder_fd, ".", &entries, NULL, alphasort);
	unsigned kept = 1;

	for (int i = count - 1; i >= 0; i--) {
		const char *name = entries[i]->d_name;

		if (g_regex_match(series, name, 0, NULL) && strcmp(name, newest) != 0 &&
		    ++kept > keep)
			unlinkat(file->folder_fd, name, 0);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

int output_file_write_in_series(const struct output_file *file, const struct profile *profile,
				unsigned keep)
{
	const char *ending = file->format->ending;
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc(profile->start_time / SECOND);
	g_autofree char *stamp = g_date_time_format(start, STAMP_FORMAT);
	g_autofree char *stem = g_strndup(file->name, strlen(file->name) - strlen(ending));
	g_autofree char *name = g_strdup_printf("%s%s.%03" PRId64 "Z%s", stem, stamp,
						profile->start_time % SECOND / MILLISECOND, ending);
	g_autofree char *remark = g_strdup_printf(
		" (%" PRIu64 " samples, %" PRIu64 " lost, %" PRIu64 " unwound in user space)",
		profile->total, profile->flawed[FLAW_RING_FULL], profile->finished_by_loader);
	int err = write_as(file, name, profile, remark);

	/* On a full disk, the room of the file that was due to go may let the next one in. */
	if (keep && (!err || (keep > 1 && (err == -ENOSPC || err == -EDQUOT))))
		prune(file, stem, name, keep);
	return err;
}

const struct format *output_file_format(const struct output_file *file)
{
	return file->format;
}
