#include "user/input/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "user/base/log.h"

#define PIECE_SIZE (1024 * 1024)
/* A pprof file has small field numbers and lengths among its first few bytes. */
#define SNIFFED_SIZE 32

static bool looks_binary(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < MIN(size, SNIFFED_SIZE); i++) {
		if (bytes[i] < '\t')
			return true;
	}
	return memchr(bytes, '\0', size);
}

static const char *other_kind(const char *start)
{
	if (g_str_has_prefix(start, "PERFILE2"))
		return "it is perf's own file; fold it first, as with `perf script report stackcollapse`";
	if (g_str_has_prefix(start, "\xff\xfe") || g_str_has_prefix(start, "\xfe\xff"))
		return "it is UTF-16; save it as UTF-8";
	if (g_str_has_prefix(start, "<?xml") ||
	    !g_ascii_strncasecmp(start, "<!doctype", strlen("<!doctype")))
		return "it is a page or a picture; give the .pb.gz or .folded file of the capture";
	return NULL;
}

char *read_profile(uint8_t *bytes, size_t size, struct profile *profile)
{
	const char *problem = other_kind((const char *)bytes);

	if (problem)
		return g_strdup(problem);
	return looks_binary(bytes, size) ? read_pprof(bytes, size, profile)
					 : read_folded((char *)bytes, size, profile);
}

/* zlib passes through what is not gzipped. */
static char *unpack(const char *path, GByteArray *bytes)
{
	int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	gzFile file = gzdopen(fd, "rb");
	int got = PIECE_SIZE, state;

	if (!file)
		return g_strconcat(strerror(errno), "; check its path", NULL);
	while (got > 0 && bytes->len <= MAX_INPUT_SIZE) {
		unsigned size = bytes->len;

		got = gzread(file, g_byte_array_set_size(bytes, size + PIECE_SIZE)->data + size,
			     PIECE_SIZE);
		g_byte_array_set_size(bytes, size + MAX(got, 0));
	}

	const char *cause = strerror(errno);

	gzerror(file, &state);
	gzclose(file);
	if (state == Z_ERRNO)
		return g_strconcat(cause, "; give a profile", NULL);
	if (state != Z_OK)
		return g_strdup(state == Z_BUF_ERROR
					? "it is cut short; copy it again"
					: "its compressed data is corrupt; copy it again");
	return bytes->len > MAX_INPUT_SIZE
		       ? g_strdup("it unpacks to more than the limit of 512 MiB")
		       : NULL;
}

int read_profile_file(const char *path, struct profile **out)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autofree char *problem = unpack(path, bytes), *name = g_path_get_basename(path);
	struct profile *profile = profile_new();

	profile->title = profile_text(profile, name);
	g_byte_array_append(bytes, (const uint8_t *)"", 1);
	if (!problem)
		problem = read_profile(bytes->data, bytes->len - 1, profile);
	if (problem) {
		profile_free(profile);
		return log_error(EINVAL, "cannot read %s: %s",
				 strcmp(path, "-") ? path : "standard input", problem);
	}
	*out = profile;
	return 0;
}
