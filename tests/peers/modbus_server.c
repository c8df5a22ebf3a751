/* A Modbus TCP device on libmodbus, as a peer that shares no code with sortline.
 * It prints its port, and then "monotonic_ns coil level" for each coil that a request writes. */
#include <arpa/inet.h>
#include <modbus/modbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
    modbus_t *context = modbus_new_tcp("127.0.0.1", atoi(argv[1]));
    modbus_mapping_t *map = modbus_mapping_new(256, 0, 256, 0);
    int listener = modbus_tcp_listen(context, 8);
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    getsockname(listener, (struct sockaddr *)&address, &size);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", ntohs(address.sin_port));
    fd_set open;
    FD_ZERO(&open);
    FD_SET(listener, &open);
    for (;;) {
        fd_set ready = open;
        select(FD_SETSIZE, &ready, NULL, NULL, NULL);
        for (int fd = 0; fd < FD_SETSIZE; fd++) {
            if (!FD_ISSET(fd, &ready)) continue;
            if (fd == listener) {
                int client = accept(listener, NULL, NULL);
                if (client >= 0) FD_SET(client, &open);
                continue;
            }
            uint8_t request[MODBUS_TCP_MAX_ADU_LENGTH];
            modbus_set_socket(context, fd);
            int length = modbus_receive(context, request);
            if (length <= 0) {
                close(fd);
                FD_CLR(fd, &open);
                continue;
            }
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC, &now);
            modbus_reply(context, request, length, map);
            int first = request[8] << 8 | request[9], count = request[10] << 8 | request[11];
            if (request[7] == MODBUS_FC_WRITE_MULTIPLE_COILS && first + count <= 256)
                for (int coil = first; coil < first + count; coil++)
                    printf("%lld %d %d\n", now.tv_sec * 1000000000LL + now.tv_nsec, coil, map->tab_bits[coil]);
        }
    }
}
