/* Files are read, never mapped: one that shrinks must not kill the profiler with SIGBUS. */
#include "user/symbol/object.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define MAX_SEGMENTS 256
#define MAX_BUILD_ID_SIZE 64
#define MAX_EMBEDDED_SIZE (512 * 1024 * 1024)
#define MAX_EMBEDDED_CANDIDATES 4

static void widen(struct span *span, struct span part)
{
	span->start = span->end ? MIN(span->start, part.start) : part.start;
	span->end = MAX(span->end, part.end);
}

static void read_segments(struct object *object)
{
	GElf_Phdr header;

	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(object->elf, i, &header); i++) {
		struct segment segment = {
			.span = { header.p_vaddr, header.p_vaddr + header.p_memsz },
			.file_offset = header.p_offset,
			.file_size = header.p_filesz,
			.is_code = header.p_flags & PF_X,
			.is_writable = header.p_flags & PF_W,
		};

		if (header.p_type != PT_LOAD || segment.span.end <= segment.span.start)
			continue;
		g_array_append_val(object->segments, segment);
		widen(&object->image, segment.span);
		if (segment.is_writable)
			widen(&object->data, segment.span);
	}
}

static char *read_build_id(Elf *elf)
{
	const uint8_t *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, (const void **)&bytes);

	if (size <= 0 || size > MAX_BUILD_ID_SIZE)
		return NULL;

	GString *text = g_string_new(NULL);

	for (ssize_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", bytes[i]);
	return g_string_free(text, FALSE);
}

struct object *object_open(int fd)
{
	struct object *object = g_new0(struct object, 1);

	elf_version(EV_CURRENT);
	object->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	object->elf = elf_begin(object->fd, ELF_C_READ, NULL);
	object->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
	object->symbols = symbol_table_new(object->elf);
	if (elf_kind(object->elf) != ELF_K_ELF) {
		object_free(object);
		return NULL;
	}
	read_segments(object);
	object->build_id = read_build_id(object->elf);
	return object;
}

/* libelf reads a descriptor from its start, so the inner file gets one of its own. */
static struct object *open_from(int fd, off_t start)
{
	int copy = memfd_create("embedded-elf", MFD_CLOEXEC);
	struct object *object = NULL;

	if (sendfile(copy, fd, &start, MAX_EMBEDDED_SIZE) > 0)
		object = object_open(copy);
	close(copy);
	return object;
}

struct object *object_open_embedded(int fd, uint64_t file_offset, uint64_t *start)
{
	const uint64_t page = getpagesize();
	int candidates = 0;

	/* To be mapped, it must begin on a page boundary. */
	for (uint64_t at = file_offset; at >= page && file_offset - at < MAX_EMBEDDED_SIZE;
	     at -= page) {
		char magic[SELFMAG];

		if (pread(fd, magic, SELFMAG, (off_t)at) != SELFMAG ||
		    memcmp(magic, ELFMAG, SELFMAG) != 0)
			continue;

		struct object *object = open_from(fd, (off_t)at);

		if (object && object_code_at(object, file_offset - at, page)) {
			*start = at;
			return object;
		}
		object_free(object);
		if (++candidates == MAX_EMBEDDED_CANDIDATES)
			break;
	}
	return NULL;
}

struct object *object_open_vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!image)
		return NULL;

	ssize_t size = (ssize_t)image->e_shoff + (ssize_t)image->e_shnum * image->e_shentsize;
	int copy = memfd_create("vdso", MFD_CLOEXEC);
	struct object *object = write(copy, image, size) == size ? object_open(copy) : NULL;

	close(copy);
	return object;
}

void object_free(struct object *object)
{
	if (!object)
		return;
	symbol_table_free(object->symbols);
	elf_end(object->elf);
	close(object->fd);
	g_array_unref(object->segments);
	g_free(object->build_id);
	g_free(object);
}

const struct segment *object_code_at(const struct object *object, uint64_t file_offset,
				     uint64_t size)
{
	for (unsigned i = 0; i < object->segments->len; i++) {
		const struct segment *segment = &g_array_index(object->segments, struct segment, i);

		if (segment->is_code && file_offset < segment->file_offset + segment->file_size &&
		    segment->file_offset < file_offset + size)
			return segment;
	}
	return NULL;
}

bool object_read_constant(const struct object *object, uint64_t address, void *into, size_t size)
{
	for (unsigned i = 0; i < object->segments->len; i++) {
		const struct segment *segment = &g_array_index(object->segments, struct segment, i);
		uint64_t offset = address - segment->span.start;

		if (!segment->is_writable && offset < segment->file_size &&
		    size <= segment->file_size - offset)
			return pread(object->fd, into, size,
				     (off_t)(segment->file_offset + offset)) == (ssize_t)size;
	}
	return false;
}
