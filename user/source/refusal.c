#include "user/source/refusal.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/source/preflight.h"

#define AS_ROOT "run vmprof-bpf as root, with sudo"
/* Debian's and Ubuntu's kernels add this level, at which CAP_PERFMON is not enough. */
#define PARANOID_FOR_ALL 3

static const struct {
	enum bpf_func_id helper;
	const char *name;
} helpers[] = {
	{ BPF_FUNC_ringbuf_output, "ring buffers (Linux 5.8)" },
	{ BPF_FUNC_snprintf, "bpf_snprintf (Linux 5.13)" },
	{ BPF_FUNC_task_pt_regs, "bpf_task_pt_regs (Linux 5.15)" },
	{ BPF_FUNC_loop, "bpf_loop (Linux 5.17)" },
	{ BPF_FUNC_probe_read_kernel, "bpf_probe_read_kernel, which lockdown takes away" },
};

static const char *missing_feature(void)
{
	if (!libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL))
		return "programs on perf events (CONFIG_BPF_EVENTS)";
	for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++) {
		if (!libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helpers[i].helper, NULL))
			return helpers[i].name;
	}
	return NULL;
}

static bool is_locked_down(void)
{
	g_autofree char *modes = NULL;

	return g_file_get_contents("/sys/kernel/security/lockdown", &modes, NULL, NULL) &&
	       strstr(modes, "[confidentiality]");
}

int explain_refused_program(int err)
{
	if (is_locked_down())
		return log_error(
			-err,
			"the kernel is locked down for confidentiality, which forbids BPF to read it; boot with lockdown=integrity");
	if (err == -EPERM)
		return log_error(EPERM, "no permission to load BPF programs; %s",
				 geteuid() ? AS_ROOT
					   : "run on the host, or in a privileged container");
	if (err == -ENOSYS)
		return log_error(ENOSYS,
				 "the kernel has no BPF; use one built with CONFIG_BPF_SYSCALL=y");

	const char *missing = missing_feature();

	if (missing)
		return log_error(
			-err,
			"the kernel's BPF lacks %s; use Linux 6.1 or later, not locked down for confidentiality",
			missing);
	return log_error(
		-err,
		"the kernel refused the BPF program (%s); use Linux 6.1 or later, not locked down for confidentiality. --verbose shows the details",
		strerror(-err));
}

int explain_refused_event(int err)
{
	int level = (int)kernel_setting("perf_event_paranoid", 0);

	if (err == -EACCES && level >= PARANOID_FOR_ALL)
		return log_error(
			EACCES,
			"kernel.perf_event_paranoid is %d, so perf events take CAP_SYS_ADMIN; set that sysctl to 2, or " AS_ROOT,
			level);
	return log_error(
		-err,
		"cannot open perf events (%s); run vmprof-bpf as root, outside any sandbox that blocks perf_event_open",
		strerror(-err));
}
