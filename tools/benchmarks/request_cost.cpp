// What `http` adds to a request and to other system calls, and how well it knows the latency.
#include <nlohmann/json.hpp>

#include "tests/support/shop_server.h"
#include "tools/benchmarks/benchmarks.h"

namespace jvmbpf::bench {
namespace {

// For each line of input, one thread plays both sides of a connection, and then makes other calls.
// The fastest of many laps leaves out the machine's noise.
constexpr const char* kRequestLoop = R"(#include <netinet/in.h>
  #include <stdio.h>
  #include <string.h>
  #include <time.h>
  #include <unistd.h>
  int client, server, ends[2];
  char request[600], in[4096];
  const char reply[] = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok";
  void exchange(void) {
    write(client, request, strlen(request)), read(server, in, sizeof(in));
    write(server, reply, sizeof(reply) - 1), read(client, in, sizeof(in));
  }
  void pass_byte(void) { write(ends[1], in, 1), read(ends[0], in, 1); }
  void ask_parent(void) { getppid(); }
  double fastest(void (*work)(void)) {
    double least = 1e18;
    for (int lap = 0; lap < 100; lap++) {
      struct timespec a, b;
      clock_gettime(CLOCK_MONOTONIC, &a);
      for (int i = 0; i < 200; i++) work();
      clock_gettime(CLOCK_MONOTONIC, &b);
      double each = ((b.tv_sec - a.tv_sec) * 1e6 + (b.tv_nsec - a.tv_nsec) / 1e3) / 200;
      if (each < least) least = each;
      usleep(3000);
    }
    return least;
  }
  int main(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int size = sizeof(address), listener = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, &address, size), listen(listener, 1), getsockname(listener, &address, &size);
    connect(client = socket(AF_INET, SOCK_STREAM, 0), &address, size);
    server = accept(listener, 0, 0), pipe(ends);
    strcpy(request, "GET /shop/orders/12345?page=2 HTTP/1.1\r\n");
    for (int i = 0; i < 12; i++) strcat(request, "Some-Header: a value of the usual size\r\n");
    strcat(request, "\r\n");
    for (puts("ready"); fflush(stdout), getchar() == '\n';) {
      printf("request %f ", fastest(exchange));
      printf("pipe %f ", fastest(pass_byte) / 2);
      printf("other %f\n", fastest(ask_parent));
    }
  })";
constexpr double kRequestsTimed = 100 * 200;

}  // namespace

void request_cost(Effort effort, Results& results) {
  const TempDir directory;
  output_of({"cc", "-w", "-o", directory / "loop", directory.write("loop.c", kRequestLoop)});
  const Child loop = start_ready({"taskset", "-c", "0", directory / "loop"});
  for (int round = 0; round < effort.rounds(5); ++round) {
    const std::string alone = loop.ask("");
    Recorder recorder{{"-p", loop.pid_text(), "-e", "http"}};
    pause_for(0.5);
    const double before = all_cpu_seconds(recorder.child());
    const std::string observed = loop.ask("");
    pause_for(1);
    const double used = all_cpu_seconds(recorder.child()) - before;
    recorder.stop();
    if (static_cast<double>(recorder.facts().samples) != kRequestsTimed) {
      throw std::runtime_error("requests were lost");
    }
    for (const auto& [row, key] : {std::pair{"added to a request of 520 bytes", "request "},
                                   {"added to a read or write of a pipe", "pipe "},
                                   {"added to any other call", "other "}}) {
      results.add({row, sum_after(observed, key) - sum_after(alone, key), "µs"});
    }
    results.add({"the recorder's CPU", used * 1e6 / kRequestsTimed, "µs a request"});
  }
  if (effort.quick) return;
  results.require_at_most("added to a request of 520 bytes", 5);
  results.require_at_most("added to a read or write of a pipe", 0.3);
  results.require_at_most("added to any other call", 0.3);
}

void request_latency(Effort effort, Results& results) {
  for (const std::string kind : {"tomcat", "netty", "jdk"}) {
    const ShopServer server{kind};
    server.ask({"/slow"}, 10, 6);
    Recorder recorder{{"-p", server.jvm().pid_text(), "-e", "http"}};
    const std::vector<Nanos> seen = server.ask({"/slow"}, 5 * effort.rounds(20), 6);
    recorder.stop();
    const auto report =
        nlohmann::json::parse(run_jvmbpf({"report", "-f", "json", recorder.file()}).out);
    for (const auto& [percent, limit] : {std::pair{50, 5}, {99, 10}}) {
      const std::string name = "p" + std::to_string(percent),
                        row = kind + ": " + name + " is off by";
      const auto theirs = static_cast<double>(seen[(seen.size() * percent + 99) / 100 - 1]);
      const double ours = report.at("routes").at(0).at(name + "_ns");
      results.add({row, 100 * std::abs(ours / theirs - 1), "% of the clients'"});
      if (!effort.quick) results.require_at_most(row, limit);
    }
  }
}

}  // namespace jvmbpf::bench
