#include "tests/support/shop_server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/clock.h"
#include "base/file.h"
#include "tests/support/must.h"
#include "tests/support/workloads.h"

namespace jvmbpf::test {
namespace {

Command shop_command(const std::string& kind, const Command& flags, const Jdk& jdk,
                     const std::string& directory) {
  if (kind == "jdk") return java_main(jdk, "workloads.WebShop", flags);
  if (kind == "virtual")
    return java_main(installed_jdks(21).at(0), "workloads.WebShop", flags) + Command{kind};
  std::string classes = workloads_dir() + "/classes";
  for (const char* jar : {"annotations-api", "api", "catalina", "coyote", "jaspic-api", "jni",
                          "juli", "servlet-api", "util", "util-scan"}) {
    classes += ":/usr/share/java/tomcat10-" + std::string{jar} + ".jar";
  }
  for (const char* jar : {"buffer", "codec", "codec-http", "common", "resolver", "transport"}) {
    classes += ":/usr/share/java/netty-" + std::string{jar} + ".jar";
  }
  classes += ":/usr/share/java/jctools-core.jar";
  const std::string source = kind == "tomcat" ? "TomcatShop.java" : "NettyShop.java";
  return Command{jdk.java()} + flags +
         Command{"-cp", classes, source_path("tests/requests/servers/" + source), directory};
}

// To the body's full stop, and past the last chunk if it has chunks.
void read_shop_reply(const Fd& socket) {
  std::array<char, 1 << 16> buffer;
  std::string tail;
  bool is_chunked = false;
  while (!tail.ends_with(is_chunked ? "\r\n0\r\n\r\n" : "x.")) {
    const ssize_t size = ::read(socket.get(), buffer.data(), buffer.size());
    if (size <= 0) throw std::runtime_error{"the reply ended at: " + tail};
    tail.append(buffer.data(), size);
    is_chunked |= tail.find("chunked") != std::string::npos;
    tail.erase(0, tail.size() - std::min<std::size_t>(tail.size(), 16));
  }
}

}  // namespace

Fd connect_to_loopback(std::uint16_t port) {
  Fd socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    throw_errno("cannot connect");
  }
  return socket;
}

ShopServer::ShopServer(const std::string& kind, const Command& flags, const Jdk& jdk)
    : jvm_(start_ready(shop_command(kind, flags, jdk, directory_.path()))),
      port_(
          static_cast<std::uint16_t>(std::stoi(jvm_.out().substr(jvm_.out().find("port ") + 5)))) {}

std::vector<Nanos> ShopServer::ask(const std::vector<std::string>& paths, int rounds, int clients,
                                   const std::string& headers) const {
  const auto client = [&] {
    const Fd socket = connect();
    std::vector<Nanos> times;
    for (std::size_t i = 0; i < rounds * paths.size(); ++i) {
      const std::string request =
          "GET " + paths[i % paths.size()] + " HTTP/1.1\r\nHost: shop\r\n" + headers + "\r\n";
      const Nanos start = now();
      must(write_all(socket.get(), request));
      read_shop_reply(socket);
      times.push_back(now() - start);
    }
    // A reply can be read before its write has returned. The server closes only after that.
    ::shutdown(socket.get(), SHUT_WR);
    for (char byte = 0; ::read(socket.get(), &byte, 1) > 0;) {
    }
    return times;
  };
  std::vector<std::future<std::vector<Nanos>>> running;
  running.reserve(clients);
  for (int i = 0; i < clients; ++i) running.push_back(std::async(std::launch::async, client));
  std::vector<Nanos> all;
  for (auto& each : running) std::ranges::copy(each.get(), std::back_inserter(all));
  std::ranges::sort(all);
  return all;
}

}  // namespace jvmbpf::test
