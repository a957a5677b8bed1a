/* Hears of CPUs that come online. Perf events do not outlive their CPU's time offline. */
#pragma once

#include <stdbool.h>

#define HOTPLUG_ANY_CPU (-1)

/* Returns a descriptor that is readable when there is news, or -errno. */
int hotplug_open(void);
/* Gives the next CPU that came online, or HOTPLUG_ANY_CPU if news was lost. */
bool hotplug_next(int fd, int *cpu);
