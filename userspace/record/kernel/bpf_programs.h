#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/mapped_memory.h"
#include "base/result.h"

struct bpf_link;
struct bpf_map;
struct bpf_object;
struct bpf_program;

namespace jvmbpf {

struct DestroyBpfHandle {
  void operator()(bpf_link* link) const;
  void operator()(bpf_object* object) const;
};
// An attached program. It is detached with this.
using BpfLink = std::unique_ptr<bpf_link, DestroyBpfHandle>;

// One embedded .bpf.c file: its programs and maps.
class BpfPrograms {
 public:
  static Result<BpfPrograms> open(std::string_view object);

  // Before load(). `section` is one such as ".rodata.config".
  template <typename T>
  void set_constants(const char* section, const T& value) {
    set_constants(section, &value, sizeof(value));
  }
  void load_only_if(const char* program, bool wanted);
  // Uses `owner`'s map wherever it has one of that name, but for scratch space and caches.
  void share_maps_of(const BpfPrograms& owner);
  // An array with no size of its own gets an element per CPU.
  Result<void> load();

  // To what its SEC() names, or to a perf event, which this enables.
  [[nodiscard]] Result<BpfLink> attach(const char* program) const;
  [[nodiscard]] Result<BpfLink> attach(const char* program, Fd perf_event,
                                       std::uint64_t cookie = 0) const;

  [[nodiscard]] bpf_program* program(const char* name) const;
  [[nodiscard]] bpf_map* map(const char* name) const;
  [[nodiscard]] int map_fd(const char* name) const;
  // The elements of a BPF_F_MMAPABLE array, for as long as this object lives.
  template <typename T>
  Result<std::span<T>> mapped(const char* name) {
    TRY_VALUE(bytes, mapped_bytes(name));
    return std::span{reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  // Of the maps that it does not share.
  [[nodiscard]] std::uint64_t map_bytes() const;

 private:
  void set_constants(const char* section, const void* value, std::size_t size);
  Result<std::span<std::byte>> mapped_bytes(const char* name);

  std::unique_ptr<bpf_object, DestroyBpfHandle> object_;
  std::vector<const bpf_map*> borrowed_;
  std::vector<MappedMemory> mapped_;
};

}  // namespace jvmbpf
