#include "symbolizer/hotspot/naming/class_history.h"

#include <algorithm>
#include <set>
#include <vector>

#include "symbolizer/hotspot/perf_counters.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {
namespace {

// Flight Recorder gives every class a trace id, whether it records or not: a serial, then flags.
constexpr int kClassSerialShift = 16;

// A running class survives until a collection starts. Shenandoah does not always count its own.
std::uint64_t find_collection_counter(const VmStructs& vm, const Memory& memory) {
  const auto heap = vm.static_value<std::uint64_t>(memory, {"Universe::_collectedHeap"});
  const auto count = vm.offset({"CollectedHeap::_total_collections"});
  return heap && count && !vm.is_on(memory, "UseShenandoahGC") ? *heap + *count : 0;
}

}  // namespace

ClassHistory::ClassHistory(const VmStructs& vm, const Memory& memory, const NameLayout& layout)
    : memory_(memory),
      layout_(layout),
      object_class_(well_known_class(vm, memory, "Object")),
      epoch_address_(find_perf_counter(vm, memory, "java.cls.unloadedClasses")) {
  if (epoch_address_ == 0) {  // -XX:-UsePerfData
    epoch_address_ = find_collection_counter(vm, memory);
    epoch_mask_ = 0xffffffff;
  }
  find_serial_offset();
  mark_batch();
  earlier_epoch_ = latest_epoch_;
}

// The tables leave the trace id out. It is the word that counts down along Object's subclasses.
void ClassHistory::find_serial_offset() {
  constexpr std::size_t kClasses = 32;
  std::vector<VmBytes> classes;
  std::uint64_t klass = pointer_at(memory_, object_class_ + layout_.klass_subclass);
  while (klass != 0 && classes.size() < kClasses) {
    klass = classes.emplace_back(memory_, klass, layout_.klass_size).at(layout_.klass_sibling);
  }
  if (classes.size() < kClasses) return;
  for (std::uint32_t offset = layout_.klass_sibling + 8; offset < layout_.klass_size; offset += 8) {
    std::set<std::uint64_t> serials;
    std::size_t descents = 0;
    std::uint64_t previous = 0;
    for (const VmBytes& bytes : classes) {
      const std::uint64_t serial = bytes.at(offset) >> kClassSerialShift;
      descents += serial < previous ? 1 : 0;
      serials.insert(previous = serial);
    }
    // Classes are numbered a little before they are linked, so a few are out of order.
    if (serials.size() == kClasses && descents > kClasses * 2 / 3 && *serials.begin() > 0 &&
        *serials.rbegin() < (1U << 30)) {
      serial_offset_ = offset;
      return;
    }
  }
}

std::uint64_t ClassHistory::serial_of(const Memory& memory, std::uint64_t klass) const {
  return serial_offset_ == 0 ? 0 : pointer_at(memory, klass + serial_offset_) >> kClassSerialShift;
}

// With nothing to read, every batch counts as an epoch of its own.
std::optional<std::uint64_t> ClassHistory::read_epoch() const {
  if (epoch_address_ == 0) return batch_;
  const auto word = memory_.get<std::uint64_t>(epoch_address_);
  return word ? std::optional{*word & epoch_mask_} : std::nullopt;
}

void ClassHistory::mark_batch() {
  constexpr std::size_t kMaxMarks = 64;
  constexpr std::uint32_t kLinksPerBatch = 8192;  // One system call each.
  if (marked_batch_ == batch_) return;
  marked_batch_ = batch_;
  linked_ = {};
  next_subclass_ = {};
  links_left_ = kLinksPerBatch;
  earlier_epoch_ = latest_epoch_;
  std::uint64_t serial =
      serial_of(memory_, pointer_at(memory_, object_class_ + layout_.klass_subclass));
  const auto epoch = read_epoch();
  if (!epoch) return;
  latest_epoch_ = *epoch;
  if (!marks_.empty() && marks_.back().epoch == *epoch) {
    serial = std::max(serial, marks_.back().newest_serial);
    marks_.pop_back();
  }
  marks_.push_back({*epoch, serial});
  if (marks_.size() > kMaxMarks) marks_.pop_front();
}

Moment ClassHistory::moment_of(std::optional<std::uint64_t> word) {
  constexpr std::uint64_t kThisBatchOnly = std::uint64_t{1} << 63;
  if (word && epoch_address_ != 0) return {*word & epoch_mask_, *word & epoch_mask_};
  mark_batch();
  if (earlier_epoch_ == latest_epoch_ && epoch_address_ != 0) return {latest_epoch_, latest_epoch_};
  return {kThisBatchOnly | batch_, earlier_epoch_};
}

bool ClassHistory::nothing_unloaded_since(Moment moment) {
  mark_batch();
  return read_epoch() == moment.epoch;
}

bool ClassHistory::was_loaded_by(Moment moment, std::uint64_t serial) const {
  return serial != 0 && std::any_of(marks_.begin(), marks_.end(), [&](const Mark& mark) {
           return mark.epoch <= moment.epoch && serial <= mark.newest_serial;
         });
}

// Unloading takes a class off its superclass's list before it frees anything.
bool ClassHistory::is_loaded(std::uint64_t klass) {
  if (klass == object_class_) return true;
  const auto epoch = read_epoch();
  if (epoch != linked_epoch_) {
    linked_.clear();
    next_subclass_.clear();
    linked_epoch_ = epoch;
  }
  constexpr int kMaxHierarchyDepth = 32;
  for (int depth = 0; depth < kMaxHierarchyDepth; ++depth) {
    const std::uint64_t super = pointer_at(memory_, klass + layout_.klass_super);
    const auto [next, added] = next_subclass_.try_emplace(super);
    if (added) next->second = pointer_at(memory_, super + layout_.klass_subclass);
    for (; !linked_.contains(klass); --links_left_) {
      if (next->second == 0 || links_left_ == 0) return false;
      linked_.insert(next->second);
      next->second = pointer_at(memory_, next->second + layout_.klass_sibling);
    }
    if (super == object_class_) return true;
    klass = super;  // A dead superclass still lists its dead subclasses.
  }
  return false;
}

}  // namespace jvmbpf
