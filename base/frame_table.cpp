#include "base/frame_table.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <memory_resource>
#include <mutex>
#include <tuple>
#include <vector>

#include "base/clock.h"
#include "base/frame_growth.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kBytesPerTableEntry = 64;
thread_local std::uint64_t frame_bytes_added = 0;

}  // namespace

std::uint64_t frame_bytes_added_by_this_thread() { return frame_bytes_added; }

struct FrameTable::Storage {
  // Name, module, file and signature as string numbers; then line, kind, flags and address.
  using Packed = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::uint32_t,
                            std::uint32_t, FrameKind, std::uint8_t, std::uint64_t>;
  struct Entry {
    Packed frame;
    std::uint32_t leases = 0;
    std::uint32_t last_used = 0;  // In seconds.
    bool permanent = false;
    bool looked_up = false;
  };

  static std::uint32_t seconds_now() { return static_cast<std::uint32_t>(now() / kSecond); }

  template <typename T>
  static std::uint32_t place(std::deque<T>& table, std::vector<std::uint32_t>& vacant, T value) {
    if (vacant.empty()) {
      table.push_back(value);
      return static_cast<std::uint32_t>(table.size() - 1);
    }
    const std::uint32_t id = vacant.back();
    vacant.pop_back();
    table[id] = value;
    return id;
  }

  std::uint32_t intern(std::string_view text) {
    if (text.empty()) return 0;
    if (const auto found = string_ids.find(text); found != string_ids.end()) return found->second;
    frame_bytes_added += text.size() + kBytesPerTableEntry;
    auto* copy = static_cast<char*>(pool.allocate(text.size(), 1));
    text.copy(copy, text.size());
    const std::uint32_t id = place(strings, vacant_strings, {copy, text.size()});
    string_ids.emplace(strings[id], id);
    return id;
  }

  // `leased` is null for a frame that is kept for ever.
  FrameId intern(const Packed& packed, absl::flat_hash_set<FrameId>* leased) {
    const auto [found, added] = frame_ids.try_emplace(packed);
    FrameId& id = found->second;
    if (added) {
      id = FrameId{place(frames, vacant_frames, {packed})};
      frame_bytes_added += kBytesPerTableEntry;
    }
    Entry& entry = frames[raw(id)];
    if (leased == nullptr) {
      entry.permanent = true;
    } else if (leased->insert(id).second) {
      ++entry.leases;
    }
    return id;
  }

  void free_unused_strings() {
    std::vector<bool> used(strings.size());
    for (const auto& [frame, id] : frame_ids) {
      const auto& [name, module, file, signature, line, kind, flags, address] = frame;
      used[name] = used[module] = used[file] = used[signature] = true;
    }
    absl::erase_if(string_ids, [&](const auto& entry) {
      const auto& [text, id] = entry;
      if (used[id]) return false;
      pool.deallocate(const_cast<char*>(text.data()), text.size(), 1);
      strings[id] = {};
      vacant_strings.push_back(id);
      return true;
    });
  }

  std::mutex mutex;
  std::pmr::unsynchronized_pool_resource pool;
  std::deque<std::string_view> strings{std::string_view{""}};
  absl::flat_hash_map<std::string_view, std::uint32_t> string_ids;
  std::deque<Entry> frames;
  absl::flat_hash_map<Packed, FrameId> frame_ids;
  std::vector<std::uint32_t> vacant_strings, vacant_frames;
};

struct FrameTable::Lease {
  explicit Lease(std::shared_ptr<Storage> table) : storage(std::move(table)) {}
  Lease(const Lease&) = delete;
  ~Lease() {
    const std::uint32_t time = Storage::seconds_now();
    const std::lock_guard lock{storage->mutex};
    for (const FrameId id : kept) {
      Storage::Entry& entry = storage->frames[raw(id)];
      --entry.leases;
      entry.last_used = time;
    }
  }

  std::shared_ptr<Storage> storage;
  absl::flat_hash_set<FrameId> kept;
};

FrameTable::FrameTable() : storage_(std::make_shared<Storage>()) {}
FrameTable::FrameTable(std::shared_ptr<Storage> storage)
    : storage_(std::move(storage)), lease_(std::make_unique<Lease>(storage_)) {}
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
                               frame.flags,
                               frame.address};
  return storage.intern(packed, lease_ ? &lease_->kept : nullptr);
}

FrameId FrameTable::intern_like(FrameId model, std::uint32_t line, FrameKind kind,
                                std::uint8_t flags) {
  Storage& storage = *storage_;
  const std::lock_guard lock{storage.mutex};
  const Storage::Packed& like = storage.frames[raw(model)].frame;
  return storage.intern({std::get<0>(like), std::get<1>(like), std::get<2>(like), std::get<3>(like),
                         line, kind, flags, 0},
                        lease_ ? &lease_->kept : nullptr);
}

Frame FrameTable::operator[](FrameId id) const {
  const std::lock_guard lock{storage_->mutex};
  Storage::Entry& entry = storage_->frames[raw(id)];
  entry.looked_up = true;
  const auto& [name, module, file, signature, line, kind, flags, address] = entry.frame;
  const auto& strings = storage_->strings;
  return {strings[name], strings[module], strings[file], strings[signature], line,
          kind,          flags,           address};
}

std::size_t FrameTable::size() const {
  const std::lock_guard lock{storage_->mutex};
  return storage_->frames.size();
}

FrameTable FrameTable::lease() { return FrameTable{storage_}; }

std::size_t FrameTable::leased() const {
  const std::lock_guard lock{storage_->mutex};
  return lease_ ? lease_->kept.size() : 0;
}

std::size_t FrameTable::collect(Nanos unused_since) {
  Storage& storage = *storage_;
  const std::uint32_t time = Storage::seconds_now();
  const std::lock_guard lock{storage.mutex};
  const std::size_t before = storage.frame_ids.size();
  absl::erase_if(storage.frame_ids, [&](const auto& known) {
    Storage::Entry& entry = storage.frames[raw(known.second)];
    if (std::exchange(entry.looked_up, false)) {
      entry.last_used = time;
      return false;
    }
    if (entry.permanent || entry.leases > 0 || entry.last_used >= unused_since / kSecond) {
      return false;
    }
    entry = {};
    storage.vacant_frames.push_back(raw(known.second));
    return true;
  });
  if (storage.frame_ids.size() < before) storage.free_unused_strings();
  return storage.frame_ids.size();
}

}  // namespace jvmbpf
