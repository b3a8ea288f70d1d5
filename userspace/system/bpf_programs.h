#pragma once

#include <bpf/libbpf.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/fd.h"
#include "base/mapped_memory.h"
#include "base/result.h"

namespace jvmbpf {

// An attached program. It is detached with this.
using BpfLink = std::unique_ptr<bpf_link, DeleteWith<bpf_link__destroy>>;

// To what its SEC() names, or to a perf event, which this enables.
Result<BpfLink> attach_program(const bpf_program* program);
Result<BpfLink> attach_program(const bpf_program* program, Fd perf_event, std::uint64_t cookie = 0);

// What BpfPrograms does alike for every skeleton.
class BpfObject {
 public:
  // These two come before load().
  void load_only(const std::vector<bpf_program*>& wanted);
  // Uses `owner`'s map wherever it has the same one, but for scratch space and caches.
  void share_maps_of(const BpfObject& owner);
  // An array with no size of its own gets an element per CPU.
  Result<void> load();

  // The elements of a BPF_F_MMAPABLE array, for as long as this object lives.
  template <typename T>
  Result<std::span<T>> mapped(const bpf_map* array) {
    TRY_VALUE(bytes, mapped_bytes(array));
    return std::span{reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  // Of the maps that it does not share.
  [[nodiscard]] std::uint64_t map_bytes() const;

 protected:
  static void direct_libbpf_messages();

  bpf_object_skeleton* parts_ = nullptr;

 private:
  Result<std::span<std::byte>> mapped_bytes(const bpf_map* array);

  std::vector<const bpf_map*> borrowed_;
  std::vector<MappedMemory> mapped_;
};

// One NAME.bpf.c, by the struct NAME_bpf of "skeletons/NAME_bpf.h", which has its programs, maps
// and constants.
template <typename Skeleton>
class BpfPrograms : public BpfObject {
 public:
  static Result<BpfPrograms> open() {
    direct_libbpf_messages();
    BpfPrograms programs;
    programs.skeleton_.reset(Skeleton::open());
    if (!programs.skeleton_) return Error::from_errno("cannot read the embedded BPF programs");
    programs.parts_ = programs.skeleton_->skeleton;
    return programs;
  }

  Skeleton* operator->() const { return skeleton_.get(); }

 private:
  std::unique_ptr<Skeleton, DeleteWith<Skeleton::destroy>> skeleton_;
};

}  // namespace jvmbpf
