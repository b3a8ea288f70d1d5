// The kernel side, with this process as both the server and its client. It also runs in guests.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <thread>

#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/recorder.h"
#include "tests/support/shop_server.h"
#include "tests/support/skip.h"
#include "userspace/formats/input.h"
#include "userspace/profile/request_span.h"

namespace jvmbpf::test {
namespace {

using ::testing::ElementsAre;
using namespace std::chrono_literals;

const std::string kOk = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
std::string get(const std::string& path) { return "GET " + path + " HTTP/1.1\r\n\r\n"; }

struct Connection {
  Connection() {
    const Fd listener{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* any = reinterpret_cast<sockaddr*>(&address);
    if (::bind(listener.get(), any, size) != 0 || ::listen(listener.get(), 1) != 0 ||
        ::getsockname(listener.get(), any, &size) != 0) {
      throw_errno("cannot listen");
    }
    client = connect_to_loopback(ntohs(address.sin_port));
    server = Fd{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
  }

  static void take(const Fd& from, std::size_t size, int flags = 0) {
    std::string bytes(size, '\0');
    ASSERT_EQ(::recv(from.get(), bytes.data(), size, flags | MSG_WAITALL), size);
  }
  void send(const std::string& bytes) const { must(write_all(client.get(), bytes)); }
  void ask(const std::string& bytes) const {
    send(bytes);
    take(server, bytes.size());
  }
  void reply(const std::string& bytes = kOk) const {
    must(write_all(server.get(), bytes));
    take(client, bytes.size());
  }

  Fd client, server;
};

class HttpCalls : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    REQUIRE_BPF();
    ::setenv(GetParam(), "1", 1);
    recorder_.emplace(Command{"-p", std::to_string(::getpid()), "-e", "http"});
    ::unsetenv(GetParam());
  }

  // Each as its route and status.
  std::vector<std::string> requests() {
    recorder_->stop();
    profile_ = must(load_profile({recorder_->file()}));
    std::erase_if(profile_.spans, [](const Span& span) { return span.kind != kSpanRequest; });
    std::ranges::stable_sort(profile_.spans, {}, &Span::start);
    EXPECT_EQ(profile_.samples.size(), profile_.spans.size());
    std::vector<std::string> found;
    for (const Span& span : profile_.spans) {
      found.push_back(span.name + " " + std::string{facts_of_request(span).status});
    }
    return found;
  }

  [[nodiscard]] Nanos served(std::size_t request) const {
    const TimeRange time = facts_of_request(profile_.spans.at(request)).served;
    return time.to - time.from;
  }

  std::optional<Recorder> recorder_;
  Profile profile_;
};

TEST_P(HttpCalls, EachWayToReadAndWriteIsFollowed) {
  const Connection connection;
  const int server = connection.server.get();
  std::string in(100, '\0'), out = kOk;
  iovec read_parts[] = {{in.data(), 2}, {nullptr, 0}, {&in[10], 90}};
  iovec write_parts[] = {{out.data(), 20}, {&out[20], out.size() - 20}};
  msghdr read_message{.msg_iov = read_parts, .msg_iovlen = 3};
  const msghdr write_message{.msg_iov = write_parts, .msg_iovlen = 2};

  connection.send(get("/vector"));
  Connection::take(connection.server, 9, MSG_PEEK);
  ASSERT_EQ(::readv(server, read_parts, 3), get("/vector").size());
  ASSERT_EQ(::writev(server, write_parts, 2), out.size());
  connection.send(get("/message"));
  ASSERT_EQ(::recvmsg(server, &read_message, 0), get("/message").size());
  ASSERT_EQ(::sendmsg(server, &write_message, 0), out.size());
  connection.send(get("/file"));
  ASSERT_EQ(::read(server, in.data(), in.size()), get("/file").size());
  ASSERT_EQ(::send(server, out.data(), out.size() - 2, 0), out.size() - 2);
  ASSERT_EQ(::sendfile(server, must(open_regular("/proc/self/exe")).get(), nullptr, 2), 2);
  for (const char byte : get("/bytes")) connection.ask({byte});
  for (const char byte : kOk) connection.reply({byte});
  EXPECT_THAT(requests(), ElementsAre("GET /vector 200", "GET /message 200", "GET /file 200",
                                      "GET /bytes 200"));
}

TEST_P(HttpCalls, PipelinedRequestsGetTheirOwnReplies) {
  const Connection connection;
  connection.ask("HEAD /a HTTP/1.1\r\n\r\n" + get("/b") +
                 "POST /c HTTP/1.1\r\nContent-Length: 19\r\n\r\n");
  std::this_thread::sleep_for(2ms);
  connection.reply("HTTP/1.1 201 Made\r\nContent-Length: 9\r\n\r\n" + kOk +
                   "HTTP/1.1 100 Go\r\n\r\n");
  connection.ask(get("/d"));  // Its body.
  connection.reply("HTTP/1.1 500 No\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n");
  EXPECT_THAT(requests(), ElementsAre("HEAD /a 201", "GET /b 200", "POST /c 500"));
  EXPECT_EQ(served(0) + served(1), 0);
  EXPECT_GT(served(2), 0);
}

TEST_P(HttpCalls, ARequestRunsFromItsArrivalToItsLastWrite) {
  Connection connection;
  for (const std::string& reply : {kOk, std::string{"HTTP/1.0 200 OK\r\n\r\nuntil the close"}}) {
    connection.send("GE");
    Connection::take(connection.server, 2, MSG_PEEK);
    std::this_thread::sleep_for(20ms);
    connection.send(get("/a").substr(2));
    Connection::take(connection.server, get("/a").size());
    connection.reply(reply.substr(0, reply.size() - 1));
    std::this_thread::sleep_for(10ms);
    connection.reply({reply.back()});
  }
  const Nanos replied = now();
  std::this_thread::sleep_for(200ms);
  connection.server = {};
  const Nanos closed = now();
  ASSERT_THAT(requests(), ElementsAre("GET /a 200", "GET /a 200"));
  for (const std::size_t i : {0, 1}) {
    const Span& span = profile_.spans[i];
    EXPECT_GE(facts_of_request(span).unread, 20 * kMillisecond);
    EXPECT_GE(served(i), 10 * kMillisecond);
    EXPECT_GE(span.duration, facts_of_request(span).unread + served(i) - kMicrosecond);
  }
  const Nanos end = profile_.spans[1].start + profile_.spans[1].duration;
  EXPECT_LE(end, profile_.duration - (closed - replied));
}

TEST_P(HttpCalls, RequestsWithNoReplyAreKept) {
  Connection closed, reset, open;
  closed.ask(get("/closed"));
  closed.server = {};
  reset.ask(get("/reset"));
  const linger at_once{1, 0};
  ::setsockopt(reset.client.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  reset.client = {};
  std::this_thread::sleep_for(10ms);
  reset.server = {};
  open.ask(get("/open"));
  ASSERT_THAT(requests(), ElementsAre("GET /closed unanswered", "GET /reset unanswered",
                                      "GET /open unfinished"));
  EXPECT_GE(profile_.spans[1].duration, 10 * kMillisecond);
}

TEST_P(HttpCalls, AThreadServesARequestOnlyUntilItTurnsToOtherWork) {
  const Connection first, second;
  first.ask(get("/left"));
  second.ask(get("/kept"));
  std::this_thread::sleep_for(2ms);
  second.reply();
  first.reply();

  first.ask(get("/polled"));
  epoll_event none{};
  ::epoll_wait(Fd{::epoll_create1(EPOLL_CLOEXEC)}.get(), &none, 1, 2);
  first.reply();

  first.ask(get("/handed"));
  std::thread{[&] {
    first.reply();
    first.ask(get("/back"));
  }}.join();
  first.reply();
  ASSERT_EQ(requests().size(), 5);
  for (std::size_t i = 0; i < 5; ++i) {
    EXPECT_EQ(served(i) > 0, profile_.spans[i].name == "GET /kept") << profile_.spans[i].name;
  }
}

TEST_P(HttpCalls, AnOpenConnectionIsPickedUpAgainAfterBytesThatWereNotSeen) {
  const Connection connection;
  connection.ask("POST /a HTTP/1.1\r\nContent-Length: 5\r\n\r\n");
  connection.send("12345");
  Connection::take(connection.server, 5, MSG_TRUNC);
  connection.reply("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nno size\r\n");
  connection.ask(get("/b"));
  connection.reply();
  connection.ask("\x16\x03\x01 a stranger's bytes\r\n\r\n");
  EXPECT_THAT(requests(), ElementsAre("POST /a 200", "GET /b 200"));
}

TEST_P(HttpCalls, ARequestWhoseClientHasGoneIsReadToItsEnd) {
  const Connection connection;
  connection.ask("GET /a HT");
  const std::string rest = "TP/1.1\r\n\r\n";
  ::send(connection.client.get(), rest.data(), rest.size(), MSG_MORE);
  ::shutdown(connection.client.get(), SHUT_WR);
  Connection::take(connection.server, rest.size());
  connection.reply();
  EXPECT_THAT(requests(), ElementsAre("GET /a 200"));
}

TEST_P(HttpCalls, WhatAClientReadsIsNoRequest) {
  const Connection connection;
  connection.reply(get("/stored/by/a/cache"));
  connection.ask(kOk);
  EXPECT_THAT(requests(), ElementsAre());
}

TEST_P(HttpCalls, EveryRequestOfAFloodIsKeptOrCountedAsLost) {
  constexpr int kBatches = 1000, kPipelined = 30;
  const Connection connection;
  std::string batch, replies;
  for (int i = 0; i < kPipelined; ++i) {
    batch += get("/a");
    replies += kOk;
  }
  recorder_->child().signal(SIGSTOP);
  for (int i = 0; i < kBatches; ++i) {
    connection.ask(batch);
    connection.reply(replies);
  }
  recorder_->child().signal(SIGCONT);
  const std::vector<std::string> kept = requests();
  EXPECT_THAT(kept, ::testing::Each("GET /a 200"));
  EXPECT_GT(profile_.lost["too many requests"], 0);
  EXPECT_EQ(kept.size() + profile_.lost["too many requests"], kBatches * kPipelined);
}

INSTANTIATE_TEST_SUITE_P(, HttpCalls, ::testing::Values("USUAL", "JVMBPF_OLD_KERNEL"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace jvmbpf::test
