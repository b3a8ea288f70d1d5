#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "base/served_mappings.h"
#include "base/types.h"

namespace jvmbpf {

// Another process's memory: live, copied, replayed or made up by a test. Nothing read from it can
// be trusted.
class Memory {
 public:
  virtual ~Memory() = default;

  // All of the bytes, or false.
  virtual bool read(VirtAddr address, void* out, std::size_t size) const = 0;

  template <typename T>
  [[nodiscard]] std::optional<T> get(std::uint64_t address) const {
    T value;
    if (!read(VirtAddr{address}, &value, sizeof(value))) return std::nullopt;
    return value;
  }

  // A string whose NUL comes within `limit` bytes.
  [[nodiscard]] std::optional<std::string> c_string(std::uint64_t address, std::size_t limit) const;
};

// The memory of a running program. Reads fail once it exits or execs, even if its pid is reused.
class ProcessMemory final : public Memory {
 public:
  static Result<ProcessMemory> open(Pid pid);
  bool read(VirtAddr address, void* out, std::size_t size) const override;

 private:
  ProcessMemory(Pid pid, Fd fd) : fd_(std::move(fd)), served_(pid) {}
  Fd fd_;
  mutable ServedMappingCheck served_;
};

}  // namespace jvmbpf
