#include "finalize/unwind/cfi_server.h"

#include "base/os/file.h"
#include "finalize/unwind/cfi_reader.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// A response is one packet that starts with a status byte, so a crashing server cannot leave a partial response.
constexpr int REQUEST_LIMIT = 2 * PATH_MAX + 32;
constexpr int RESPONSE_LIMIT = 192 << 10;
constexpr int STATUS_OK = 'y';
constexpr int STATUS_FAILED = 'n';

struct server_state {
    int socket;
    unsigned timeout_seconds;
    struct string_pool paths;
    ID_TABLE(struct cfi_reader, elf) readers;
};

// Returns false if the file cannot be read.
static bool handle_request(struct server_state *state, struct cursor request, struct strbuf *response)
{
    uint64_t start = cursor_read_u64(&request), end = cursor_read_u64(&request);
    enum cfi_source_kind kind = cursor_read_u32(&request);
    struct cfi_reader reader = {.machine = (uint16_t)cursor_read_u32(&request)};
    reader.path = string_pool_add(&state->paths, cursor_read_string(&request));
    if (ID_FIND(&state->readers, &reader) == NO_ID && !cfi_reader_open(&reader, kind))
        return false;
    cfi_reader_encode_rules(ID_ROW(&state->readers, &reader), cursor_read_string(&request), start, end,
                            RESPONSE_LIMIT / 2, response);
    return true;
}

static void serve_requests(void *context, struct strbuf *)
{
    struct server_state *state = context;
    char request[REQUEST_LIMIT];
    SCOPED_STRBUF(response);
    signal(SIGALRM, SIG_DFL);
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(recv(state->socket, request, sizeof request, 0))) > 0;) {
        alarm(state->timeout_seconds);
        strbuf_resize(&response, 0);
        strbuf_append_char(&response, STATUS_OK);
        if (!handle_request(state, cursor_create(request, (size_t)size, false), &response))
            response.bytes[0] = STATUS_FAILED;
        alarm(0);
        if (send(state->socket, response.bytes, response.length, MSG_NOSIGNAL) < 0)
            _exit(EXIT_FAILED);
    }
}

// Restarts the server after each failure. The client is multithreaded by then, so it cannot fork safely.
[[noreturn]] static void supervise_server(int socket, const struct worker_limits *limits)
{
    struct server_state state = {.socket = socket, .timeout_seconds = (unsigned)MIN(limits->timeout_seconds, UINT_MAX)};
    struct worker_task task;
    char peeked_byte;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (TEMP_FAILURE_RETRY(recv(socket, &peeked_byte, 1, MSG_PEEK)) > 0) {
        task = (struct worker_task){.run = serve_requests, .context = &state};
        workers_run(&task, 1, &(struct worker_limits){.memory_mib = limits->memory_mib}, nullptr, nullptr);
        if (!*task.failure)
            break;
        recv(socket, &peeked_byte, 1, MSG_DONTWAIT); // Discard the request if the server did not read it.
        send(socket, &(char){STATUS_FAILED}, 1, MSG_NOSIGNAL);
    }
    _exit(EXIT_OK);
}

struct cfi_server cfi_server_start(const struct worker_limits *limits)
{
    int socket_pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socket_pair))
        return (struct cfi_server){.socket = -1};
    pid_t pid = fork();
    close(socket_pair[pid != 0]);
    if (pid == 0)
        supervise_server(socket_pair[1], limits);
    return (struct cfi_server){socket_pair[0], pid};
}

bool cfi_server_request_rules(const struct cfi_server *server, const struct cfi_file *file, uint64_t start,
                              uint64_t end, struct strbuf *rules)
{
    SCOPED_STRBUF(request);
    strbuf_append_u64(&request, start);
    strbuf_append_u64(&request, end);
    strbuf_append_u32(&request, file->kind);
    strbuf_append_u32(&request, file->machine);
    strbuf_append_bytes(&request, file->path, strlen(file->path) + 1);
    strbuf_append_bytes(&request, file->debug_path, strlen(file->debug_path) + 1);
    strbuf_resize(rules, 0);
    if (TEMP_FAILURE_RETRY(send(server->socket, request.bytes, request.length, MSG_NOSIGNAL)) < 0)
        return false;
    ssize_t size = TEMP_FAILURE_RETRY(recv(server->socket, strbuf_reserve(rules, RESPONSE_LIMIT), RESPONSE_LIMIT, 0));
    if (size < 1 || rules->bytes[0] != STATUS_OK)
        return false;
    memmove(rules->bytes, rules->bytes + 1, (size_t)size - 1);
    strbuf_resize(rules, (size_t)size - 1);
    return true;
}

void cfi_server_stop(struct cfi_server *server)
{
    descriptor_cleanup(&server->socket);
    if (server->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(server->pid, nullptr, 0));
}
