#include "user/output/style.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Blue and red, unlike green and red, differ to nearly every eye. */
struct style style_for(FILE *out)
{
	if (!isatty(fileno(out)) || *(getenv("NO_COLOR") ?: "") ||
	    !strcmp(getenv("TERM") ?: "dumb", "dumb"))
		return (struct style){ "", "", "", "", "" };
	return (struct style){ "\033[1m", "\033[2m", "\033[94m", "\033[31m", "\033[0m" };
}
