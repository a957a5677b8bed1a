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

int input_refuse(const struct input *input, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	return log_error(EINVAL, "cannot read %s: %s", input->name, cause);
}

int read_profile(const struct input *input, struct profile *profile)
{
	const char *start = (const char *)input->bytes;

	if (g_str_has_prefix(start, "PERFILE2"))
		return input_refuse(
			input,
			"it is perf's own file; fold it first, as with `perf script report stackcollapse`");
	if (g_str_has_prefix(start, "\xff\xfe") || g_str_has_prefix(start, "\xfe\xff"))
		return input_refuse(input, "it is UTF-16; save it as UTF-8");
	if (g_str_has_prefix(start, "<?xml") ||
	    !g_ascii_strncasecmp(start, "<!doctype", strlen("<!doctype")))
		return input_refuse(
			input,
			"it is a page or a picture; give the .pb.gz or .folded file of the capture");
	return looks_binary(input->bytes, input->size) ? read_pprof(input, profile)
						       : read_folded(input, profile);
}

/* zlib passes through what is not gzipped. */
static int unpack(const struct input *input, int fd, GByteArray *bytes)
{
	gzFile file = gzdopen(fd, "rb");
	int got = PIECE_SIZE, state;

	if (!file)
		return input_refuse(input, "%s; check its path", strerror(errno));
	while (got > 0 && bytes->len <= MAX_INPUT_SIZE) {
		unsigned size = bytes->len;

		got = gzread(file, g_byte_array_set_size(bytes, size + PIECE_SIZE)->data + size,
			     PIECE_SIZE);
		g_byte_array_set_size(bytes, size + MAX(got, 0));
	}

	int code = errno;

	gzerror(file, &state);
	gzclose(file);
	if (state == Z_ERRNO)
		return input_refuse(input, "%s; give a profile", strerror(code));
	if (state == Z_BUF_ERROR)
		return input_refuse(input, "it is cut short; copy it again");
	if (state != Z_OK)
		return input_refuse(input, "its compressed data is corrupt; copy it again");
	if (bytes->len > MAX_INPUT_SIZE)
		return input_refuse(input, "it unpacks to more than the limit of 512 MiB");
	return 0;
}

int read_profile_file(const char *path, struct profile **out)
{
	bool is_piped = !strcmp(path, "-");
	struct input input = { .name = is_piped ? "standard input" : path };
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autofree char *title = g_path_get_basename(path);
	int err = unpack(&input, is_piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC),
			 bytes);

	if (err)
		return err;

	struct profile *profile = profile_new();

	profile->title = profile_text(profile, title);
	input.size = bytes->len;
	input.bytes = g_byte_array_append(bytes, (const uint8_t *)"", 1)->data;
	err = read_profile(&input, profile);
	if (err)
		profile_free(profile);
	else
		*out = profile;
	return err;
}
