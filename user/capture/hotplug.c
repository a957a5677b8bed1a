#include "user/capture/hotplug.h"

#include <errno.h>
#include <glib.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <unistd.h>

#define KERNEL_EVENTS 1
#define CPU_ONLINE "online@/devices/system/cpu/cpu"

int hotplug_open(void)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_EVENTS };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			NETLINK_KOBJECT_UEVENT);

	if (fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;

	int err = -errno;

	if (fd >= 0)
		close(fd);
	return err;
}

bool hotplug_next(int fd, int *cpu)
{
	for (;;) {
		char event[64] = { 0 };

		if (recv(fd, event, sizeof(event) - 1, 0) < 0) {
			*cpu = HOTPLUG_ANY_CPU;
			return errno == ENOBUFS;
		}
		if (g_str_has_prefix(event, CPU_ONLINE)) {
			*cpu = (int)strtol(event + strlen(CPU_ONLINE), NULL, 10);
			return true;
		}
	}
}
