#pragma once

#include <string>
#include <string_view>

namespace jvmbpf::test {

std::string source_path(std::string_view relative);
std::string build_path(std::string_view relative);

inline std::string jvmbpf_program() { return build_path("jvmbpf"); }

// Holds every built workload, and nothing that they need lies outside it.
inline std::string workloads_dir() { return build_path("tests/workloads/out"); }

}  // namespace jvmbpf::test
