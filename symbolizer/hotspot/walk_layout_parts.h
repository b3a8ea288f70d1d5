#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "symbolizer/hotspot/walk_layout.h"

namespace jvmbpf {

// Looks things up in a JVM and keeps the first failure, so that a layout reads as a list.
class LayoutReader {
 public:
  using Names = VmStructs::Names;

  LayoutReader(const VmStructs& vm, const Memory& memory) : vm_(vm), memory_(memory) {}

  [[nodiscard]] const VmStructs& vm() const { return vm_; }
  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] const std::optional<Error>& error() const { return error_; }

  // These give 0 for what the JVM lacks.
  std::uint32_t offset(Names members) { return need(vm_.offset(members), *members.begin()); }
  std::uint32_t size_of(Names types) { return need(vm_.size_of(types), *types.begin()); }
  std::uint64_t pointer(Names statics) {
    return need(vm_.static_value<std::uint64_t>(memory_, statics), *statics.begin());
  }
  template <typename T = std::uint64_t>
  T field(std::uint64_t object, Names members) {
    return need(memory_.get<T>(object + offset(members)), *members.begin());
  }
  // A piece of generated code. Empty if it can't be read.
  [[nodiscard]] std::string code(std::uint64_t address, std::uint64_t size) const {
    constexpr std::uint64_t kLimit = 1 << 20;
    std::string bytes(size <= kLimit ? size : 0, '\0');
    if (!memory_.read(VirtAddr{address}, bytes.data(), bytes.size())) bytes.clear();
    return bytes;
  }

  void lacks(std::string_view what) {
    if (!error_) error_ = Error{"unknown JVM layout: no " + std::string{what}, ENOTSUP};
  }
  void too_young() {
    if (!error_) error_ = Error{"the JVM is still starting", EAGAIN};
  }

 private:
  template <typename T>
  T need(std::optional<T> value, std::string_view name) {
    if (!value) lacks(name);
    return value.value_or(0);
  }

  const VmStructs& vm_;
  const Memory& memory_;
  std::optional<Error> error_;
};

// What no table gives is found in the generated code. The last needs the rest of the layout.
void read_interpreter_layout(LayoutReader& jvm, hotspot_layout& layout);
void read_continuation_layout(LayoutReader& jvm, hotspot_layout& layout);

struct ReturnBarrier {
  std::size_t offset;         // In the code that was searched.
  std::uint32_t entry_field;  // JavaThread::_cont_entry, which it loads first.
};

// Each architecture has its own of the rest.
void read_call_stub_layout(LayoutReader& jvm, hotspot_layout& layout);
void read_frame_slots(LayoutReader& jvm, hotspot_layout& layout);
hotspot_method_entry describe_method_entry(std::uint32_t begin, std::string_view code,
                                           hotspot_layout& layout);
std::optional<ReturnBarrier> find_return_barrier(std::string_view code);
// Of the thread whose pthread_t is `block`.
std::optional<std::uint64_t> thread_pointer_of(const Memory& memory, std::uint64_t block);

}  // namespace jvmbpf
