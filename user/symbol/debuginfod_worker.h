/*
 * The process that talks to debuginfod servers. Its first message says whether it is ready. Then it
 * answers each build id with the same id, and either a descriptor or an error.
 */
#pragma once

#define MAX_BUILD_ID_TEXT_SIZE 256

/* Call with privileges. If DEBUGINFOD_CACHE_PATH names no folder yet, the worker gets one there. */
void debuginfod_create_named_cache(void);
/* For worker_start(). */
void debuginfod_serve(int socket, const void *urls);
