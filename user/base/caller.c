#include "user/base/caller.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <unistd.h>

/* The kernel's overflow id, which by convention owns no file. */
#define NOBODY 65534

static bool id_from_environment(const char *name, uint64_t *id)
{
	return g_ascii_string_to_unsigned(getenv(name) ?: "", 10, 0, (uid_t)-2, id, NULL);
}

struct caller caller_find(void)
{
	uint64_t user, group;

	if (geteuid() || !id_from_environment("SUDO_UID", &user) ||
	    !id_from_environment("SUDO_GID", &group))
		return (struct caller){ -1, -1 };
	return (struct caller){ user, group };
}

int caller_become(struct caller caller)
{
	if (caller.user == (uid_t)-1)
		return 0;

	const struct passwd *account = getpwuid(caller.user);

	if (account) {
		setenv("HOME", account->pw_dir, true);
		setenv("USER", account->pw_name, true);
		setenv("LOGNAME", account->pw_name, true);
	}
	if ((account ? initgroups(account->pw_name, caller.group) : setgroups(0, NULL)) ||
	    setgid(caller.group) || setuid(caller.user))
		return -errno;
	return 0;
}

struct caller caller_unprivileged(void)
{
	struct caller caller = caller_find();

	if (geteuid())
		return (struct caller){ geteuid(), getegid() };
	return caller.user && caller.user != (uid_t)-1 ? caller : (struct caller){ NOBODY, NOBODY };
}

int caller_switch_ids(struct caller caller)
{
	if ((setgroups(0, NULL) && !geteuid()) ||
	    setresgid(caller.group, caller.group, caller.group) ||
	    setresuid(caller.user, caller.user, caller.user))
		return -errno;
	return 0;
}
