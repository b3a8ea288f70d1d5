// The layouts and the rules are those of gc/z/zForwarding.inline.hpp and zBarrier.inline.hpp.

#include "symbolizer/hotspot/zgc.h"

#include <absl/strings/str_replace.h>

#include <bit>

#include "bpf/unwind/architecture.h"
#include "jvm-agent/jdk_changes.h"
#include "symbolizer/hotspot/name_layout.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

constexpr int kGranuleShift = 21;
constexpr std::uint64_t kRememberedBits = 0x30;  // Both are set in a reference from old to old.

// Thomas Wang's.
std::uint32_t hash_of_index(std::uint32_t key) {
  key = ~key + (key << 15);
  key ^= key >> 12;
  key *= 5;
  key ^= key >> 4;
  key *= 2057;
  return key ^ key >> 16;
}

}  // namespace

ZgcNames::ZgcNames(const VmStructs& vm, const Memory& memory, bool is_generational)
    : vm_(vm),
      memory_(memory),
      is_generational_(is_generational),
      letter_(!is_generational && java_release(vm, memory) >= jdk::kTwoFormsOfZgc ? "X" : "Z") {}

std::string ZgcNames::spelled(const std::string& name) const {
  return absl::StrReplaceAll(name, {{"@", letter_}});
}

std::uint64_t ZgcNames::global(const std::string& name) const {
  const auto globals =
      vm_.static_value<std::uint64_t>(memory_, {spelled("@GlobalsForVMStructs::_instance_p")});
  const auto field = vm_.offset({spelled("@GlobalsForVMStructs::_" + name)});
  return globals && field ? pointer_at(memory_, *globals + *field) : 0;
}

std::uint32_t ZgcNames::offset(const std::string& member) const {
  return vm_.offset({spelled(member)}).value_or(0);
}

std::uint32_t ZgcNames::size_of(const std::string& type) const {
  return vm_.size_of({spelled(type)}).value_or(0);
}

std::uint64_t ZgcNames::bad_colors() const {
  return global(is_generational_ ? "@PointerLoadBadMask" : "@AddressBadMask");
}

ZgcForwarding::ZgcForwarding(const VmStructs& vm, const Memory& memory, bool is_generational)
    : memory_(memory), is_generational_(is_generational) {
  const ZgcNames names{vm, memory, is_generational};
  bad_colors_ = names.bad_colors();
  offset_mask_ = pointer_at(memory, names.global("@AddressOffsetMask"));
  alignment_shift_ = names.offset("@Forwarding::_object_alignment_shift");
  entry_count_ = names.offset("@Forwarding::_entries");
  first_entry_ = names.size_of("@Forwarding");
  if (entry_count_ == 0) return;
  const std::uint64_t heap =
      vm.static_value<std::uint64_t>(memory, {"Universe::_collectedHeap"}).value_or(0) +
      names.offset("@CollectedHeap::_heap");
  if (is_generational) {
    find_generations(names, heap);
  } else if (const std::uint32_t table = names.offset("@Heap::_forwarding_table")) {
    good_color_ = names.global("@AddressGoodMask");
    maps_.fill(pointer_at(memory, heap + table + names.offset("@GranuleMapForForwarding::_map")));
  }
}

// They are not published. Each lies in the heap, and has its number, pointers to the heap's
// allocator and page table, and then its own table, which is no longer than that one.
void ZgcForwarding::find_generations(const ZgcNames& names, std::uint64_t heap) {
  const VmBytes bytes{memory_, heap, names.size_of("@Heap")};
  const std::uint32_t allocator = names.offset("@Heap::_page_allocator"),
                      pages = names.offset("@Heap::_page_table");
  for (std::size_t at = 0; at < bytes.view().size(); at += 8) {
    const auto number = bytes.at<std::uint8_t>(at);
    if (number <= kOld && bytes.at(at + 8) == heap + allocator &&
        bytes.at(at + 16) == heap + pages && bytes.at(at + 24) - 1 < bytes.at(pages)) {
      maps_.at(number) = bytes.at(at + 32);
    }
  }
}

std::uint64_t ZgcForwarding::read_bad_colors() const { return pointer_at(memory_, bad_colors_); }

std::uint64_t ZgcForwarding::good_view() const { return pointer_at(memory_, good_color_); }

std::uint64_t ZgcForwarding::forwarding_of(Generation generation, std::uint64_t offset) const {
  return pointer_at(memory_, maps_.at(generation) + 8 * (offset >> kGranuleShift));
}

std::uint64_t ZgcForwarding::new_offset(std::uint64_t forwarding, std::uint64_t offset) const {
  constexpr int kMostProbes = 256;
  constexpr int kKeyShift = 46;
  if (forwarding == 0) return offset;
  const VmBytes header{memory_, forwarding, first_entry_};
  const std::uint64_t key = (offset - header.at(0)) >> (header.at(alignment_shift_) % 64);
  const std::uint64_t first = hash_of_index(static_cast<std::uint32_t>(key));
  for (int probe = 0; probe < kMostProbes; ++probe) {
    const std::uint64_t entry = pointer_at(
        memory_, forwarding + first_entry_ + 8 * ((first + probe) & (header.at(entry_count_) - 1)));
    if ((entry & 1) == 0) break;  // It has not moved yet.
    if (entry >> kKeyShift == key) return (entry & ((std::uint64_t{1} << kKeyShift) - 1)) >> 1;
  }
  return offset;
}

std::uint64_t ZgcForwarding::follow(std::uint64_t reference, std::uint64_t bad_colors) const {
  const std::uint64_t address = is_generational_ ? ZGC_ADDRESS(reference) : reference;
  if (address == 0 || (reference & bad_colors) == 0) return address;
  if (maps_[kYoung] == 0 || maps_[kOld] == 0) return 0;
  const std::uint64_t offset = address & offset_mask_;
  if (!is_generational_) {
    // Only the other mark's color says that it may have moved. With the two above, the offset may
    // be in a new page, while the table of the old one there is still in place.
    const bool may_have_moved = (reference & bad_colors & 3 * (offset_mask_ + 1)) != 0;
    return new_offset(may_have_moved ? forwarding_of(kYoung, offset) : 0, offset) | good_view();
  }
  // A color's number has a bit for each generation, which flips when that begins to move objects.
  const int flipped =
      std::countr_zero(ZGC_COLOR(reference)) ^ std::countr_zero(ZGC_COLOR(~bad_colors));
  const bool may_be_young =
      flipped == 1 || (flipped == 3 && (reference & kRememberedBits) != kRememberedBits);
  std::uint64_t forwarding = may_be_young ? forwarding_of(kYoung, offset) : 0;
  if (forwarding == 0 && flipped != 1) forwarding = forwarding_of(kOld, offset);
  return (address & ~offset_mask_) | new_offset(forwarding, offset);
}

}  // namespace jvmbpf
