/* The loader's side. It only queues build ids, and takes the descriptors that come back. */
#include "user/symbol/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "user/base/log.h"
#include "user/base/message.h"
#include "user/base/worker.h"
#include "user/symbol/debuginfod_worker.h"

/* So few that all fit in the socket's buffer, which is why a request never blocks. */
#define MAX_PENDING_REQUESTS 128

struct debuginfod {
	struct worker *worker;
	GQueue pending; /* build ids */
	bool is_unreachable, has_refused, worker_has_ended;
};

int debuginfod_new(const char *urls, struct debuginfod **out)
{
	struct worker *worker = NULL;
	struct message ready = { 0 };

	debuginfod_create_named_cache();

	int err = worker_start("vmprof-bpf-http", debuginfod_serve, urls, &worker)
			  ?: message_receive(worker_socket(worker), 0, &ready);

	if (err)
		log_line("--debuginfod cannot start its process (%s); check the limit on processes",
			 strerror(-err));
	err = err ?: ready.result;
	message_clear(&ready);
	if (err) {
		worker_finish(worker);
		return err;
	}
	fcntl(worker_socket(worker), F_SETFL, O_NONBLOCK);
	*out = g_new0(struct debuginfod, 1);
	(*out)->worker = worker;
	return 0;
}

void debuginfod_free(struct debuginfod *client)
{
	if (!client)
		return;
	worker_finish(client->worker);
	g_queue_clear_full(&client->pending, g_free);
	g_free(client);
}

static void give_up(struct debuginfod *client, int err)
{
	if (!client->is_unreachable)
		log_line("debuginfod failed (%s) and will not be asked again; check its URL",
			 strerror(-err));
	client->is_unreachable = true;
}

int debuginfod_request(struct debuginfod *client, const char *build_id)
{
	if (client->is_unreachable)
		return -EHOSTUNREACH;
	if (client->pending.length == MAX_PENDING_REQUESTS) {
		if (!client->has_refused)
			log_line(
				"over %d debug files are wanted at once, so some are not downloaded; run again, as the cache keeps the others",
				MAX_PENDING_REQUESTS);
		client->has_refused = true;
		return -EAGAIN;
	}

	int err = message_send(debuginfod_fd(client),
			       &(struct message){ .body = build_id, .size = strlen(build_id) });

	if (!err)
		g_queue_push_tail(&client->pending, g_strdup(build_id));
	else if (err != -EAGAIN)
		give_up(client, err);
	return err;
}

int debuginfod_fd(const struct debuginfod *client)
{
	return worker_socket(client->worker);
}

static int receive_download(struct debuginfod *client, struct download *download)
{
	struct message reply;
	int err = message_receive(debuginfod_fd(client), MAX_BUILD_ID_TEXT_SIZE, &reply);
	GList *request =
		err ? NULL
		    : g_queue_find_custom(&client->pending, reply.body, (GCompareFunc)strcmp);

	if (request) {
		/* The kernel drops a descriptor that the receiver has no room for. */
		download->fd = reply.fd_count == 1 ? reply.fds[--reply.fd_count] : reply.result ?: -EMFILE;
		download->build_id = request->data;
		g_queue_delete_link(&client->pending, request);
	}
	message_clear(&reply);
	return request ? 0 : err ?: -EPROTO;
}

bool debuginfod_next(struct debuginfod *client, struct download *download)
{
	if (!client->pending.length)
		return false;
	if (!client->worker_has_ended) {
		if (poll(&(struct pollfd){ debuginfod_fd(client), POLLIN }, 1, 0) <= 0)
			return false;
		client->worker_has_ended = receive_download(client, download);
	}
	if (client->worker_has_ended)
		*download = (struct download){ g_queue_pop_head(&client->pending), -EPIPE };
	if (download->fd < 0 && download->fd != -ENOENT)
		give_up(client, download->fd);
	return true;
}
