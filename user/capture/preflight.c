#include "user/capture/preflight.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

#include "user/log.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define RELEASE(major, minor, patch) ((major)*1000000ULL + (minor)*1000ULL + (patch))

/* Returns zero unless the text begins with a version. */
static uint64_t parse_version(const char *text)
{
	uint64_t parts[3] = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(parts) && g_ascii_isdigit(*text); i++) {
		char *end;

		parts[i] = strtoul(text, &end, 10);
		text = *end == '.' ? end + 1 : "";
	}
	return RELEASE(parts[0], parts[1], parts[2]);
}

/* Debian and Ubuntu call every 6.1.x "6.1.0", and give the true version elsewhere. */
static uint64_t upstream_version(const struct utsname *kernel, const char *signature)
{
	const char *debian = strstr(kernel->version, "Debian ");
	const char *ubuntu = signature ? strrchr(signature, ' ') : NULL;
	uint64_t version = 0;

	if (debian)
		version = parse_version(debian + strlen("Debian "));
	else if (ubuntu)
		version = parse_version(ubuntu + 1);
	return version ?: parse_version(kernel->release);
}

/* In these, hardened usercopy takes a lock that the interrupted code may hold. */
bool kernel_is_unsafe(const struct utsname *kernel, const char *signature)
{
	uint64_t version = upstream_version(kernel, signature);

	return (version >= RELEASE(5, 19, 0) && version <= RELEASE(6, 1, 35)) ||
	       (version >= RELEASE(6, 2, 0) && version <= RELEASE(6, 3, 9));
}

unsigned kernel_setting(const char *name, unsigned fallback)
{
	g_autofree char *path = g_strconcat("/proc/sys/kernel/", name, NULL), *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? strtoul(text, NULL, 10) : fallback;
}

int preflight_check(unsigned frequency, bool allow_unsafe_kernel)
{
	g_autofree char *signature = NULL, *self = g_file_read_link("/proc/self", NULL);
	unsigned max_frequency = kernel_setting("perf_event_max_sample_rate", UINT_MAX);
	struct utsname kernel;

	uname(&kernel);
	g_file_get_contents("/proc/version_signature", &signature, NULL, NULL);
	if (!allow_unsafe_kernel && kernel_is_unsafe(&kernel, signature))
		return log_error(
			ENOTSUP,
			"kernel %s can freeze when a tick reads user memory; upgrade to "
			"6.1.36, 6.3.10 or later, or pass --allow-unsafe-kernel if yours is patched",
			kernel.release);
	if (!self || strtol(self, NULL, 10) != getpid())
		return log_error(ENOENT, "/proc does not show this PID namespace; mount one that "
					 "does, as unshare --mount-proc would");
	if (access(KERNEL_BTF, F_OK))
		return log_error(ENOENT,
				 "the kernel has no BTF (" KERNEL_BTF " is missing); mount "
				 "/sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
	if (frequency > max_frequency)
		return log_error(ERANGE,
				 "-F %u is above the kernel's limit of %u; lower it, or raise the "
				 "sysctl kernel.perf_event_max_sample_rate",
				 frequency, max_frequency);
	return 0;
}
