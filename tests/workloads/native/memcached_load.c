// Usage: memcached_load PORT. Sets and gets keys on the loopback address until the server goes.
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { kConnectAttempts = 3000, kKeysPerBatch = 50 };

// The server may still be starting.
static int connect_to(uint16_t port) {
  const struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  for (int attempt = 0; attempt < kConnectAttempts; ++attempt) {
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0) break;
    if (connect(fd, (const struct sockaddr*)&address, sizeof(address)) == 0) return fd;
    close(fd);
    usleep(10000);
  }
  err(1, "cannot connect");
}

int main(int count, char** words) {
  if (count != 2) errx(2, "usage: memcached_load PORT");
  const int server = connect_to((uint16_t)strtol(words[1], NULL, 10));
  FILE* replies = fdopen(server, "r");
  if (!replies) err(1, "fdopen");

  char batch[kKeysPerBatch * 64];
  size_t size = 0;
  for (int key = 0; key < kKeysPerBatch; ++key) {
    size += (size_t)snprintf(batch + size, sizeof(batch) - size,
                             "set key%d 0 0 5 noreply\r\nvalue\r\nget key%d\r\n", key, key);
  }
  puts("ready");
  fflush(stdout);

  char line[256];
  while (send(server, batch, size, MSG_NOSIGNAL) > 0) {
    for (int answered = 0; answered < kKeysPerBatch && fgets(line, sizeof(line), replies);) {
      answered += strcmp(line, "END\r\n") == 0;
    }
  }
  fclose(replies);
  return 0;
}
