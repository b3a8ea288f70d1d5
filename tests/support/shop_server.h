#pragma once

// Real HTTP servers that run workloads.WebShop on loopback, and clients for them.

#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.h"
#include "tests/support/child.h"
#include "tests/support/jdk.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {

Fd connect_to_loopback(std::uint16_t port);

class ShopServer {
 public:
  // "tomcat", "netty", "jdk", or "virtual", which needs JDK 21.
  explicit ShopServer(const std::string& kind, const Command& flags = {},
                      const Jdk& jdk = default_jdk());

  [[nodiscard]] const Child& jvm() const { return jvm_; }
  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] Fd connect() const { return connect_to_loopback(port_); }
  // Each client has a connection, and asks for the paths in turn, `rounds` times. This gives how
  // long each request took, sorted.
  std::vector<Nanos> ask(const std::vector<std::string>& paths, int rounds, int clients = 1,
                         const std::string& headers = "") const;

 private:
  TempDir directory_;
  Child jvm_;
  std::uint16_t port_;
};

}  // namespace jvmbpf::test
