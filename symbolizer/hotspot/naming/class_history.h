#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "symbolizer/hotspot/name_layout.h"

namespace jvmbpf {

// When a sample was taken, as far as class unloading goes.
struct Moment {
  std::uint64_t key;    // A Method* means one method in all samples with this key.
  std::uint64_t epoch;  // The sample is from this epoch or a later one.
};

// Decides whether the class that lies at an address now is the one that lay there at a sample.
//
// An epoch is a span of time in which no running class is unloaded. Within one, the answer is yes.
// Across epochs it is yes if the class is older than the end of the sample's epoch, which its
// serial number shows.
class ClassHistory {
 public:
  ClassHistory(const VmStructs& vm, const Memory& memory, const NameLayout& layout);

  [[nodiscard]] std::uint64_t epoch_address() const { return epoch_address_; }
  [[nodiscard]] std::uint32_t batch() const { return batch_; }
  void begin_batch() { ++batch_; }

  // `word` is what the sample read at epoch_address(), if it did.
  Moment moment_of(std::optional<std::uint64_t> word);

  // Numbers classes in the order of their loading. 0 if this JVM doesn't.
  [[nodiscard]] std::uint64_t serial_of(const Memory& memory, std::uint64_t klass) const;

  bool nothing_unloaded_since(Moment moment);
  [[nodiscard]] bool was_loaded_by(Moment moment, std::uint64_t serial) const;
  // An unloaded class can lie intact while the symbols that name it are freed and reused.
  bool is_loaded(std::uint64_t klass);

 private:
  struct Mark {
    std::uint64_t epoch;
    std::uint64_t newest_serial;  // Of a class loaded before that epoch ended.
  };

  void find_serial_offset();
  [[nodiscard]] std::optional<std::uint64_t> read_epoch() const;
  void mark_batch();

  const Memory& memory_;
  const NameLayout& layout_;
  std::uint64_t object_class_;
  std::uint64_t epoch_address_ = 0;
  std::uint64_t epoch_mask_ = ~std::uint64_t{0};
  std::uint32_t serial_offset_ = 0;

  std::uint32_t batch_ = 1;
  std::uint32_t marked_batch_ = 0;
  std::deque<Mark> marks_;
  std::uint64_t earlier_epoch_ = 0;  // As last seen before this batch.
  std::uint64_t latest_epoch_ = 0;

  // The subclass lists as far as they were followed in this batch and epoch.
  std::unordered_set<std::uint64_t> linked_;
  std::unordered_map<std::uint64_t, std::uint64_t> next_subclass_;
  std::optional<std::uint64_t> linked_epoch_;
  std::uint32_t links_left_ = 0;
};

}  // namespace jvmbpf
