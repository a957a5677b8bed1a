/* Preloaded, makes the kernel seem to be one that can freeze. */
#include <sys/utsname.h>

int uname(struct utsname *kernel)
{
	*kernel = (struct utsname){ .sysname = "Linux", .release = "6.2.16" };
	return 0;
}
