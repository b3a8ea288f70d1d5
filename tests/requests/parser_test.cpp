#include <gmock/gmock.h>

#include <set>

#include "tests/requests/host_parser.h"
#include "userspace/events/http/routes.h"

namespace jvmbpf::test {
namespace {

using Messages = std::vector<std::string>;
const std::string kTraceId = "4bf92f3577b34da6a3ce929d0e0e4736";

void expect_in_any_pieces(const std::string& text, const Messages& expected, bool is_reply = false,
                          bool answers_head = false) {
  for (std::size_t size = 1; size <= text.size(); ++size) {
    const ParsedStream parsed = parse_http(pieces_of(text, size), is_reply, answers_head);
    ASSERT_EQ(parsed.messages, expected) << "in pieces of " << size << ": " << text;
    ASSERT_THAT(parsed.sent, ::testing::Not(::testing::HasSubstr("SEC")));
  }
}

TEST(HttpParser, FindsPipelinedRequestsPastTheirBodies) {
  const std::string decoy = "GET /SECRET HTTP/1.1\r\n\r\n";
  expect_in_any_pieces("POST /a HTTP/1.1\r\nCONTENT-LENGTH:\t24\r\n\r\n" + decoy +
                           "\r\nPUT /b HTTP/1.1\r\nContent-Length: 3\r\n"
                           "Transfer-Encoding: chunked\r\n\r\n18;x=y\r\n" +
                           decoy + "\r\n0\r\nTrailer: SECRET\r\n\r\n" +
                           "GET /c HTTP/1.0\nX-Content-Length: 5\n\nOPTIONS * HTTP/1.1\r\n\r\n",
                       {"POST /a", "PUT /b", "GET /c", "OPTIONS *"});
}

TEST(HttpParser, KeepsOnlyThePathAndTheTrace) {
  const auto request = [](const std::string& target, const std::string& header = "A: b") {
    return "GET " + target + " HTTP/1.1\r\n" + header + "\r\n\r\n";
  };
  const std::string long_secret = "SECRET" + std::string(400, 's');
  expect_in_any_pieces(request("/?SECRET"), {"GET /"});
  expect_in_any_pieces(request("/a;jsessionid=SECRET/b;SECRET#SECRET"), {"GET /a/b"});
  expect_in_any_pieces(request("/a?" + long_secret, "Cookie: " + long_secret), {"GET /a"});
  expect_in_any_pieces(request("/a;" + long_secret), {"GET /a"});
  expect_in_any_pieces(request("http://SECRET:SECRET@host/a"), {"GET /a"});
  expect_in_any_pieces(request("/" + std::string(300, 'a')),
                       {"GET /" + std::string(HTTP_NAME_BYTES - 5, 'a') + "..."});
  expect_in_any_pieces(request("/", "TraceParent: 00-" + kTraceId + "-00f067aa0ba902b7-01"),
                       {"GET /@" + kTraceId});
  expect_in_any_pieces(request("/", "traceparent: 00-SECRET" + kTraceId.substr(6) + "-0"),
                       {"GET /"});
}

TEST(HttpParser, KnowsOtherProtocolsForNone) {
  for (const char* text : {"PRI * HTTP/2.0\r\n\r\n", "\x16\x03\x01\x02", "HTTP/1.1 200 OK\r\n\r\n",
                           "GET key\r\n", "GET /key/of/a/cache\r\n", "OPTIONS * RTSP/1.0\r\n\r\n",
                           "POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
                           "POST / HTTP/1.1\r\nContent-Length: 99999999999999999999\r\n\r\n"}) {
    expect_in_any_pieces(text, {"lost"});
  }
  expect_in_any_pieces("NOTE /a " + std::string(500, 'b') + "\r\n\r\n", {"lost"});
}

TEST(HttpParser, EndsEachReplyAtItsLastByte) {
  const Messages replies{
      "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab",
      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 \r\nContent-Length: 0\r\n\r\n",
      "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nA\r\n0\r\n\r\n56789\r\n0\r\n\r\n",
      "HTTP/1.1 204 No Content\r\n\r\n",
      "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n",
      "HTTP/1.1 101 Switching Protocols\r\n\r\n"};
  for (const std::string& reply : replies) {
    const std::string status = reply.substr(reply.rfind("HTTP/1.1 ") + 9, 3);
    expect_in_any_pieces(reply + reply, {status, status}, true);
    expect_in_any_pieces(reply.substr(0, reply.size() - 1), {}, true);
  }
  expect_in_any_pieces("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", {"200"}, true, true);
  expect_in_any_pieces("HTTP/1.0 200 OK\r\n\r\n" + replies[0], {}, true);
}

TEST(Routes, HaveNoIds) {
  for (const auto& [name, route] :
       {std::pair{"GET /", "GET /"},
        {"GET ", "GET /"},
        {"OPTIONS *", "OPTIONS *"},
        {"GET /api/v2/orders/7/items/", "GET /api/v2/orders/{id}/items/"},
        {"PUT /oauth2/2fa/index.html", "PUT /oauth2/2fa/index.html"},
        {"GET /a/123e4567-e89b-12d3-a456-426614174000", "GET /a/{id}"},
        {"GET /a/ORD-1234/deadbeef/1.5", "GET /a/{id}/{id}/{id}"},
        {"GET /a/ann@example.com/x%3Ft%3Db", "GET /a/{id}/{id}"},
        {"GET /a/\xff<b>", "GET /a/{id}"}}) {
    EXPECT_EQ(Routes{}.route_of({name}), route);
  }
  EXPECT_EQ(Routes{}.route_of({.name = "GET /a/eyJhb", .is_cut = true}), "GET /a/...");
}

std::string word_for(std::size_t number) {
  std::string word = "w";
  for (; number > 0; number /= 10) word += static_cast<char>('q' + number % 10);
  return word;
}

TEST(Routes, AreFewWhateverIsAskedFor) {
  Routes routes;
  std::set<std::string> names;
  for (std::size_t i = 0; i < 5000; ++i) {
    EXPECT_EQ(routes.route_of({.name = "GET /" + word_for(i) + "/x", .was_found = false}),
              "GET /{other}");
    names.insert(routes.route_of({"GET /users/" + word_for(i) + "/cart"}));
  }
  EXPECT_EQ(names.size(), Routes::kMostChildren + 1);
  EXPECT_TRUE(names.contains("GET /users/{other}/cart"));
  EXPECT_EQ(routes.route_of({"POST /orders"}), "POST /orders");
  for (std::size_t i = 0; i < 100'000; ++i) {
    names.insert(
        routes.route_of({"PUT /" + word_for(i % 97) + "/" + word_for(i % 89) + "/" + word_for(i)}));
  }
  EXPECT_LE(names.size(), 2 * Routes::kMostPaths);
  EXPECT_EQ(routes.route_of({"POST /orders"}), "POST /orders");
}

}  // namespace
}  // namespace jvmbpf::test
