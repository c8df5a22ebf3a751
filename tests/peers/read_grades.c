// A client written from docs/protocol.md alone: read_grades ENDPOINT SERVER_KEY PUBLIC_KEY SECRET_KEY ITEMS
// It prints each item's lane, number, first estimate and grade.
#include <msgpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

static msgpack_object get(msgpack_object map, const char *key) {
    for (uint32_t at = 0; at < map.via.map.size; at++) {
        msgpack_object_str name = map.via.map.ptr[at].key.via.str;
        if (name.size == strlen(key) && !memcmp(name.ptr, key, name.size)) return map.via.map.ptr[at].val;
    }
    fprintf(stderr, "no key %s\n", key);
    exit(1);
}

int main(int count, char **arguments) {
    if (count != 6) return 2;
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_SUB);
    zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, arguments[2], 41);
    zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, arguments[3], 41);
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, arguments[4], 41);
    zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "grades", 6);
    if (zmq_connect(socket, arguments[1])) return 1;
    for (int left = atoi(arguments[5]); left > 0;) {
        zmq_msg_t parts[4];
        for (int at = 0; at < 4; at++) {
            zmq_msg_init(&parts[at]);
            if (zmq_msg_recv(&parts[at], socket, 0) < 0) return 1;
        }
        msgpack_unpacked header;
        msgpack_unpacked_init(&header);
        if (msgpack_unpack_next(&header, zmq_msg_data(&parts[1]), zmq_msg_size(&parts[1]), NULL) <= 0) return 1;
        if (get(header.data, "v").via.u64 != 1) return 1;
        msgpack_object legend = get(header.data, "legend");
        size_t traits = get(legend, "traits").via.array.size;
        for (size_t at = 0; at < zmq_msg_size(&parts[2]) / 64; at++, left--) {
            const unsigned char *row = (unsigned char *)zmq_msg_data(&parts[2]) + 64 * at;
            long long item;
            unsigned short lane;
            float estimate;
            memcpy(&item, row, 8);
            memcpy(&lane, row + 56, 2);
            memcpy(&estimate, (char *)zmq_msg_data(&parts[3]) + at * traits * 2 * sizeof(float), sizeof(float));
            msgpack_object_str grade = {4, "None"};
            if (row[59] != 255) grade = get(legend, "grades").via.array.ptr[row[59]].via.str;
            printf("%u %lld %.3f %.*s\n", lane, item, estimate, (int)grade.size, grade.ptr);
        }
        msgpack_unpacked_destroy(&header);
        for (int at = 0; at < 4; at++) zmq_msg_close(&parts[at]);
    }
    return 0;
}
