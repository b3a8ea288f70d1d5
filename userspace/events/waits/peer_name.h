#pragma once

#include <cstdint>
#include <string>

namespace jvmbpf {

// `10.0.0.5:5432` or `[::1]:80`, from 16 bytes and a port as the kernel has them.
std::string peer_name(const void* address_bytes, bool is_ipv6, std::uint16_t network_port);

}  // namespace jvmbpf
