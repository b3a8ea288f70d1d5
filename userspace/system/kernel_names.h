#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace jvmbpf {

// Asks the kernel for the name of one address, as printk's %ps gives it. That spares it writing all
// of /proc/kallsyms, and works while that hides addresses. Null without privileges, or before 5.15.
std::function<std::string(std::uint64_t)> open_kernel_names();

}  // namespace jvmbpf
