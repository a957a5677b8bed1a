/* What a process and its worker send each other over their stream socket. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define MAX_MESSAGE_FDS 2

struct message {
	int kind;
	int result; /* zero or a negative errno */
	const void *body;
	size_t size;
	unsigned fd_count;
	int fds[MAX_MESSAGE_FDS];
};

int message_send(int socket, const struct message *message);
/*
 * The message then owns its descriptors and its body, which a NUL follows. Returns -EPIPE if the
 * other side has ended, -EAGAIN if the socket's timeout has passed, and -EMSGSIZE past `max_size`.
 */
int message_receive(int socket, size_t max_size, struct message *message);
/* Frees what a received message owns. */
void message_clear(struct message *message);
