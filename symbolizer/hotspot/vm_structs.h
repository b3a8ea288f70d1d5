#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/address_range.h"
#include "base/memory.h"
#include "base/result.h"
#include "jvm-agent/jdk_changes.h"

namespace jvmbpf {

class ElfFile;

// The layout that a running HotSpot JVM publishes in its gHotSpotVM* tables. Members are spelled
// "Klass::_name". Where a lookup takes several names, the first that this JVM has wins.
class VmStructs {
 public:
  using Names = jdk::Spellings;

  // The error's code is EAGAIN until the JVM has generated its interpreter and stubs, and ENOTSUP
  // if it is not a HotSpot that we know. `libjvm` must outlive the result.
  static Result<VmStructs> read(const Memory& memory, const ElfFile& libjvm,
                                std::uint64_t load_bias);

  // Offsets and sizes are below 1 MiB.
  [[nodiscard]] std::optional<std::uint32_t> offset(Names members) const;
  [[nodiscard]] std::optional<std::uint32_t> size_of(Names types) const;
  [[nodiscard]] std::optional<std::uint64_t> static_address(Names members) const;
  [[nodiscard]] std::optional<std::int32_t> constant(Names names) const;
  [[nodiscard]] std::optional<std::uint64_t> flag_address(std::string_view name) const;

  // Where libjvm's symbol of this mangled name lies in the process. A stripped libjvm has few.
  // A new name means reading the file's symbol tables, so ask for several at once.
  [[nodiscard]] std::optional<std::uint64_t> symbol(std::string_view name) const;
  [[nodiscard]] std::vector<std::optional<std::uint64_t>> symbols(
      std::span<const std::string_view> names) const;

  // Where libjvm lies in the process: all of it, and its .bss.
  [[nodiscard]] AddressRange image() const;
  [[nodiscard]] AddressRange zeroed_variables() const;

  template <typename T>
  [[nodiscard]] std::optional<T> static_value(const Memory& memory, Names members) const {
    const auto address = static_address(members);
    return address ? memory.get<T>(*address) : std::nullopt;
  }

  // A flag's value now. Booleans go through is_on(), since a byte may hold anything.
  template <typename T>
  [[nodiscard]] std::optional<T> flag(const Memory& memory, std::string_view name) const {
    const auto address = flag_address(name);
    return address ? memory.get<T>(*address) : std::nullopt;
  }
  [[nodiscard]] bool is_on(const Memory& memory, std::string_view name) const {
    return flag<std::uint8_t>(memory, name).value_or(0) != 0;
  }

  // The address of each JavaThread now. The list changes while it is read, so check each one.
  [[nodiscard]] std::vector<std::uint64_t> java_threads(const Memory& memory) const;
  // The same, newest first, for as long as `visit` returns true.
  void visit_java_threads(const Memory& memory,
                          const std::function<bool(std::uint64_t)>& visit) const;

 private:
  // Keeps a hash in place of each name: about 50 KB for a JVM's 3,000 entries.
  class Table {
   public:
    void add(std::string_view name, std::uint64_t value);
    void sort();
    [[nodiscard]] std::optional<std::uint64_t> find(Names names) const;

   private:
    std::vector<std::pair<std::size_t, std::uint64_t>> entries_;
  };

  VmStructs(const ElfFile& libjvm, std::uint64_t load_bias)
      : libjvm_(&libjvm), load_bias_(load_bias) {}

  Result<void> read_members(const Memory& memory);
  Result<void> read_types_and_constants(const Memory& memory);
  Result<void> check_started(const Memory& memory) const;
  void read_flags(const Memory& memory);

  const ElfFile* libjvm_;
  std::uint64_t load_bias_;
  Table offsets_, statics_, sizes_, constants_, flags_;
};

}  // namespace jvmbpf
