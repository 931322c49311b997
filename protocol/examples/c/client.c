/* Holds a room at 20 degrees while the weather, which exod is never told, drifts.
 * Build: cc client.c -o client $(pkg-config --cflags --libs libzmq msgpack) -lm
 * Run:   ./client [ENDPOINT] [STEPS] */
#include <math.h>
#include <msgpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

enum { ATTEMPTS = 12, TIMEOUT_MS = 5000 };

static void *requester;
static msgpack_sbuffer request;
static msgpack_packer packer;
static msgpack_unpacked reply; /* its strings point into `frame` */
static zmq_msg_t frame;

static void option(int name, int value) { zmq_setsockopt(requester, name, &value, sizeof value); }
static void text(const char *s) { msgpack_pack_str_with_body(&packer, s, strlen(s)); }
static void number(const char *key, double x) { text(key), msgpack_pack_double(&packer, x); }
static void whole(const char *key, int64_t n) { text(key), msgpack_pack_int64(&packer, n); }

static void list(const char *key, const double *values, size_t count) {
    text(key), msgpack_pack_array(&packer, count);
    for (size_t i = 0; i < count; i++) msgpack_pack_double(&packer, values[i]);
}

/* Starts a request that `more` fields will complete. */
static void begin(const char *op, size_t more) {
    msgpack_sbuffer_clear(&request);
    msgpack_pack_map(&packer, 2 + more);
    text("op"), text(op), text("stream"), text("room-c");
}

/* The value under `key`, or nil. */
static msgpack_object field(msgpack_object map, const char *key) {
    for (uint32_t i = 0; map.type == MSGPACK_OBJECT_MAP && i < map.via.map.size; i++) {
        msgpack_object_str name = map.via.map.ptr[i].key.via.str;
        if (name.size == strlen(key) && !memcmp(name.ptr, key, name.size))
            return map.via.map.ptr[i].val;
    }
    return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
}

static double as_double(msgpack_object x) {
    if (x.type == MSGPACK_OBJECT_POSITIVE_INTEGER) return (double)x.via.u64;
    return x.type == MSGPACK_OBJECT_NEGATIVE_INTEGER ? (double)x.via.i64 : x.via.f64;
}

/* Sending again is safe: the daemon knows a repeated `seq`, and gives the same reply. */
static msgpack_object ask(void) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (attempt == 1) fputs("# waiting for the daemon\n", stderr);
        if (zmq_send(requester, request.data, request.size, 0) < 0) continue;
        if (zmq_msg_recv(&frame, requester, 0) < 0) continue;
        if (msgpack_unpack_next(&reply, zmq_msg_data(&frame), zmq_msg_size(&frame), NULL) <= 0) break;
        msgpack_object error = field(reply.data, "error");
        if (error.type == MSGPACK_OBJECT_NIL) return reply.data;
        msgpack_object_print(stderr, error), fputc('\n', stderr);
        exit(1);
    }
    fputs("no reply from the daemon\n", stderr);
    exit(1);
}

int main(int argc, char **argv) {
    const char *endpoint = argc > 1 ? argv[1] : "tcp://127.0.0.1:5570";
    int steps = argc > 2 ? atoi(argv[2]) : 3000;
    msgpack_packer_init(&packer, &request, msgpack_sbuffer_write);
    zmq_msg_init(&frame);
    requester = zmq_socket(zmq_ctx_new(), ZMQ_REQ);
    /* RELAXED lets a request be sent again, and CORRELATE drops a late reply to the first copy. */
    option(ZMQ_REQ_RELAXED, 1), option(ZMQ_REQ_CORRELATE, 1), option(ZMQ_IMMEDIATE, 1);
    option(ZMQ_SNDTIMEO, TIMEOUT_MS), option(ZMQ_RCVTIMEO, TIMEOUT_MS);
    if (zmq_connect(requester, endpoint) < 0) return perror(endpoint), 2;

    double room = 15, heat[] = {0, 1, 2, 3, 4};
    begin("open", 2), whole("obs_dim", 1), list("actions", heat, 5);
    int64_t seq = field(ask(), "seq").via.i64;
    begin("reset", 2), whole("seq", ++seq), list("obs", &room, 1);
    msgpack_object decision = ask();
    puts("step room outside exo");
    for (int t = 1; t <= steps; t++) {
        double outside = 5 + 10 * sin(t / 100.0), noise = 0.2 * (rand() / (double)RAND_MAX - 0.5);
        room += 0.1 * (outside - room) + as_double(field(decision, "action")) + noise;
        begin("step", 3), whole("seq", ++seq), list("next_obs", &room, 1);
        number("reward", -fabs(room - 20));
        decision = ask();
        msgpack_object_array exo = field(decision, "exo").via.array;
        double estimate = exo.size ? as_double(exo.ptr[0]) : NAN;
        if (t % 50 == 0) printf("%d %.3f %.3f %.3f\n", t, room, outside, estimate);
    }
    begin("close", 0), ask();
    return 0;
}
