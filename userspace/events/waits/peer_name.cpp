#include "userspace/events/waits/peer_name.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>
#include <cstring>

namespace jvmbpf {

std::string peer_name(const void* address_bytes, bool is_ipv6, std::uint16_t network_port) {
  in6_addr address{};
  std::memcpy(&address, address_bytes, sizeof(address));
  // A JVM's sockets are IPv6 ones, whatever they are connected to.
  const bool is_mapped = is_ipv6 && IN6_IS_ADDR_V4MAPPED(&address);
  const bool is_v6 = is_ipv6 && !is_mapped;
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(is_v6 ? AF_INET6 : AF_INET, &address.s6_addr[is_mapped ? 12 : 0], text.data(),
              text.size());
  const std::string host = text.data();
  return fmt::format("{}:{}", is_v6 ? "[" + host + "]" : host, ntohs(network_port));
}

}  // namespace jvmbpf
