#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace jvmbpf::test {

inline std::string jit_dump_words(std::initializer_list<std::uint64_t> words) {
  return {reinterpret_cast<const char*>(words.begin()), 8 * words.size()};
}

inline std::string jit_dump_header() { return jit_dump_words({0x1'4a695444, 40, 0, 0, 0}); }

inline std::string jit_dump_record(std::uint32_t kind, std::uint64_t time,
                                   const std::string& body) {
  return jit_dump_words({(16 + body.size()) << 32 | kind, time}) + body;
}

inline std::string jit_dump_load(std::uint64_t time, std::uint64_t start, std::uint64_t size,
                                 const std::string& name) {
  return jit_dump_record(
      0, time,
      jit_dump_words({0, start, start, size, 0}) + name + '\0' + std::string(size, '\x90'));
}

inline std::string jit_dump_move(std::uint64_t time, std::uint64_t from, std::uint64_t to,
                                 std::uint64_t size) {
  return jit_dump_record(1, time, jit_dump_words({0, to, from, to, size, 0}));
}

}  // namespace jvmbpf::test
