#include "base/frame_table.h"

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory_resource>
#include <mutex>
#include <tuple>

#include "base/types.h"

namespace jvmbpf {

struct FrameTable::Storage {
  // Name, module, file and signature as string numbers; then line, kind and flags.
  using Packed = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::uint32_t,
                            std::uint32_t, FrameKind, std::uint8_t>;

  std::uint32_t intern(std::string_view text) {
    if (text.empty()) return 0;
    if (const auto found = string_ids.find(text); found != string_ids.end()) return found->second;
    auto* copy = static_cast<char*>(arena.allocate(text.size(), 1));
    text.copy(copy, text.size());
    const auto id = static_cast<std::uint32_t>(strings.size());
    string_ids.emplace(strings.emplace_back(copy, text.size()), id);
    return id;
  }

  std::mutex mutex;
  std::pmr::monotonic_buffer_resource arena;
  std::deque<std::string_view> strings{std::string_view{""}};
  absl::flat_hash_map<std::string_view, std::uint32_t> string_ids;
  std::deque<Packed> frames;
  absl::flat_hash_map<Packed, FrameId> frame_ids;
};

FrameTable::FrameTable() : storage_(std::make_unique<Storage>()) {}
FrameTable::FrameTable(FrameTable&&) noexcept = default;
FrameTable& FrameTable::operator=(FrameTable&&) noexcept = default;
FrameTable::~FrameTable() = default;

FrameId FrameTable::intern(const Frame& frame) {
  Storage& storage = *storage_;
  const std::lock_guard lock{storage.mutex};
  const Storage::Packed packed{storage.intern(frame.name),
                               storage.intern(frame.module),
                               storage.intern(frame.file),
                               storage.intern(frame.signature),
                               frame.line,
                               frame.kind,
                               frame.flags};
  const auto [entry, added] =
      storage.frame_ids.try_emplace(packed, static_cast<FrameId>(storage.frames.size()));
  if (added) storage.frames.push_back(packed);
  return entry->second;
}

Frame FrameTable::operator[](FrameId id) const {
  const std::lock_guard lock{storage_->mutex};
  const auto& [name, module, file, signature, line, kind, flags] = storage_->frames[raw(id)];
  const auto& strings = storage_->strings;
  return {strings[name], strings[module], strings[file], strings[signature], line, kind, flags};
}

std::size_t FrameTable::size() const {
  const std::lock_guard lock{storage_->mutex};
  return storage_->frames.size();
}

}  // namespace jvmbpf
