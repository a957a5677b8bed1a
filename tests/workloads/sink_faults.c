/* Preloaded into the profiler, it makes the fault that SINK_FAULT names happen at a known point. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REAL(function) ((typeof(&(function)))dlsym(RTLD_NEXT, #function))

static char last_elf_file[PATH_MAX];

static bool wants(const char *fault)
{
	return strstr(getenv("SINK_FAULT") ?: "", fault);
}

static bool is_process(const char *wanted)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	return !strcmp(name, wanted);
}

void *elf_begin(int fd, int command, void *parent)
{
	char link[64];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t size = readlink(link, last_elf_file, sizeof(last_elf_file) - 1);

	last_elf_file[size < 0 ? 0 : size] = '\0';
	return REAL(elf_begin)(fd, command, parent);
}

void *dwarf_begin_elf(void *elf, int command, void *group)
{
	bool is_hostile = strstr(last_elf_file, "hostile");

	if (is_process("vmprof-bpf-line")) {
		if (wants("log DWARF"))
			fprintf(stderr, "DWARF of %s\n", last_elf_file);
		if (wants("crash in DWARF") && is_hostile)
			raise(SIGKILL);
		while (wants("hang in DWARF") && is_hostile)
			pause();
	}
	return REAL(dwarf_begin_elf)(elf, command, group);
}

int gzclose(void *file)
{
	int result = REAL(gzclose)(file);

	if (wants("crash in compression") && is_process("vmprof-bpf-sink"))
		raise(SIGKILL);
	return result;
}

int fsync(int fd)
{
	if (wants("killed in fsync"))
		raise(SIGKILL);
	return REAL(fsync)(fd);
}

int renameat(int old_folder, const char *old_name, int new_folder, const char *new_name)
{
	if (wants("killed in rename"))
		raise(SIGKILL);
	return REAL(renameat)(old_folder, old_name, new_folder, new_name);
}

int openat(int folder, const char *path, int flags, ...)
{
	bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
	va_list arguments;

	va_start(arguments, flags);
	mode_t mode = is_unnamed || flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);

	if (is_unnamed && wants("no O_TMPFILE")) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return REAL(openat)(folder, path, flags, mode);
}
