#include <arpa/inet.h>
#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/suite.h"
#include "user/base/log.h"
#include "user/symbol/debuginfod.h"

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
	return remove(path);
}

static void requests_are_bounded_and_each_is_answered_once(void **state)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int silent_server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	g_autofree char *folder = g_dir_make_tmp(NULL, NULL),
			*cache = g_build_filename(folder, "cache", NULL);
	g_autoptr(GHashTable) waiting =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct debuginfod *client;
	struct download download;

	assert_int_equal(bind(silent_server, (void *)&address, sizeof(address)), 0);
	assert_int_equal(listen(silent_server, 16), 0);
	getsockname(silent_server, (void *)&address, &(socklen_t){ sizeof(address) });

	g_autofree char *url = g_strdup_printf("http://127.0.0.1:%d", ntohs(address.sin_port));

	chmod(folder, 0755);
	g_setenv("DEBUGINFOD_CACHE_PATH", cache, TRUE);
	g_setenv("no_proxy", "*", TRUE);
	assert_int_equal(debuginfod_new(url, &client), 0);
	for (int i = 0; i < 128; i++) {
		char *id = g_strdup_printf("%040x", i);

		assert_int_equal(debuginfod_request(client, id), 0);
		g_hash_table_add(waiting, id);
	}
	assert_int_equal(debuginfod_request(client, "ffff"), -EAGAIN);
	poll(&(struct pollfd){ silent_server, POLLIN }, 1, 60000);
	assert_false(debuginfod_next(client, &download));

	close(silent_server);
	log_hold();
	while (g_hash_table_size(waiting)) {
		assert_int_equal(poll(&(struct pollfd){ debuginfod_fd(client), POLLIN }, 1, 60000),
				 1);
		for (; debuginfod_next(client, &download); g_free(download.build_id))
			assert_true(download.fd < 0 &&
				    g_hash_table_remove(waiting, download.build_id));
	}

	g_autofree char *log = log_release();

	assert_true(g_str_has_prefix(log, "debuginfod failed") && !strstr(log, "also"));
	assert_int_equal(debuginfod_request(client, "ffff"), -EHOSTUNREACH);
	debuginfod_free(client);
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

SUITE(cmocka_unit_test(requests_are_bounded_and_each_is_answered_once))
