// The bytes of a connection, in one direction. The first says which, and how they are cut up.
#include <algorithm>

#include "tests/fuzz/targets/targets.h"
#include "tests/requests/host_parser.h"
#include "userspace/events/http/routes.h"

namespace jvmbpf::test {
namespace {

std::vector<std::string> http_seeds() {
  const std::string chunks = "Transfer-Encoding: chunked\r\n\r\n3;a\r\nabc\r\n0\r\nA: b\r\n\r\n";
  return {
      "\x04GET /a/1;b=c/d?e HTTP/1.1\r\n"
      "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\r\n\r\n",
      "\x10POST http://a/b HTTP/1.0\nContent-Length: 2\n\nab\r\nPUT /" + std::string(200, 'c') +
          " HTTP/1.1\r\n" + chunks,
      "\x07HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n" + chunks,
      "\x03HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\naHTTP/1.1 304 \r\n\r\n"};
}

bool run_http(std::string_view input) {
  if (input.empty()) return false;
  const auto how = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  const bool is_reply = (how & 1) != 0;
  const ParsedStream whole = parse_http({input}, is_reply);
  const ParsedStream split = parse_http(pieces_of(input, how / 2 + 1), is_reply);
  promise(whole.messages == split.messages && whole.sent == split.sent,
          "where the calls end changes nothing");
  promise(whole.steps <= input.size(), "each step uses a byte");
  promise(whole.sent.find_first_of("?;#\r\n") == std::string::npos, "only a path is sent");
  Routes routes;
  for (const std::string& message : whole.messages) {
    const std::string route = routes.route_of({message});
    promise(is_reply || std::ranges::all_of(route, [](char c) { return c >= ' ' && c <= '~'; }),
            "a route is plain text");
  }
  return !whole.messages.empty() && whole.messages.back() != "lost";
}

}  // namespace

const FuzzTarget kHttpTarget{"http", http_seeds, run_http};

}  // namespace jvmbpf::test
