#include "user/base/message.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

struct header {
	int32_t kind, result;
	uint64_t size;
};

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(MAX_MESSAGE_FDS * sizeof(int))];
};

/* Moves all of the parts, as a call may return early. Descriptors travel with the first byte. */
static int transfer(int socket, struct msghdr *first, ssize_t (*move)(int, struct msghdr *))
{
	struct msghdr rest = { .msg_iov = first->msg_iov, .msg_iovlen = first->msg_iovlen };

	for (struct msghdr *next = first; rest.msg_iovlen;) {
		ssize_t moved = move(socket, next);

		if (moved < 0 && errno == EINTR)
			continue;
		if (moved <= 0)
			return moved && errno != ECONNRESET ? -errno : -EPIPE;
		for (; rest.msg_iovlen && (size_t)moved >= rest.msg_iov->iov_len; rest.msg_iovlen--)
			moved -= (ssize_t)rest.msg_iov++->iov_len;
		if (rest.msg_iovlen)
			*rest.msg_iov = (struct iovec){ (char *)rest.msg_iov->iov_base + moved,
							rest.msg_iov->iov_len - moved };
		next = &rest;
	}
	return 0;
}

static ssize_t send_some(int socket, struct msghdr *parts)
{
	return sendmsg(socket, parts, MSG_NOSIGNAL);
}

static ssize_t receive_some(int socket, struct msghdr *parts)
{
	return recvmsg(socket, parts, MSG_CMSG_CLOEXEC);
}

int message_send(int socket, const struct message *message)
{
	struct header header = { message->kind, message->result, message->size };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { (void *)message->body, message->size } };
	size_t fds_size = message->fd_count * sizeof(int);
	union control control = { .room = { 0 } };

	control.header = (struct cmsghdr){ CMSG_LEN(fds_size), SOL_SOCKET, SCM_RIGHTS };
	memcpy(control.room + CMSG_LEN(0), message->fds, fds_size);
	return transfer(socket,
			&(struct msghdr){ .msg_iov = parts,
					  .msg_iovlen = G_N_ELEMENTS(parts),
					  .msg_control = &control,
					  .msg_controllen = fds_size ? CMSG_SPACE(fds_size) : 0 },
			send_some);
}

int message_receive(int socket, size_t max_size, struct message *message)
{
	struct header header = { 0 };
	union control control = { .room = { 0 } };
	int err = transfer(socket,
			   &(struct msghdr){ .msg_iov = &(struct iovec){ &header, sizeof(header) },
					     .msg_iovlen = 1,
					     .msg_control = &control,
					     .msg_controllen = sizeof(control) },
			   receive_some);

	*message = (struct message){ header.kind, CLAMP(header.result, -EHWPOISON, 0),
				     .size = header.size };
	if (control.header.cmsg_type == SCM_RIGHTS) {
		message->fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(message->fds, control.room + CMSG_LEN(0), message->fd_count * sizeof(int));
	}
	if (!err && header.size > max_size)
		err = -EMSGSIZE;
	if (!err)
		message->body = g_malloc0(header.size + 1);
	if (!err && header.size)
		err = transfer(socket,
			       &(struct msghdr){ .msg_iov = &(struct iovec){ (void *)message->body,
									     header.size },
						 .msg_iovlen = 1 },
			       receive_some);
	if (err)
		message_clear(message);
	return err;
}

void message_clear(struct message *message)
{
	for (unsigned i = 0; i < message->fd_count; i++)
		close(message->fds[i]);
	g_free((void *)message->body);
	*message = (struct message){ 0 };
}
