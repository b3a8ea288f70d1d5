#include "symbolizer/python/thread_names.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMostModules = 8192, kMostThreads = 32'768, kMostAttributes = 512;
constexpr std::size_t kLongestThreadName = 256;
constexpr Nanos kKeepQuietThreads = 600 * kSecond;

}  // namespace

void PythonThreadNames::meet(Pid inner_tid, std::uint64_t thread_pointer, bool is_main,
                             Nanos time) {
  Thread& thread = threads_[inner_tid];
  if (thread.pointer != thread_pointer) thread = {.pointer = thread_pointer, .is_main = is_main};
  thread.last_met = time;
  by_pointer_[thread_pointer] = inner_tid;
  if (time < next_sweep_ && threads_.size() + by_pointer_.size() < 4 * kMostThreads) return;
  const Nanos oldest = time < next_sweep_ ? time : time - kKeepQuietThreads;
  absl::erase_if(threads_, [&](const auto& each) { return each.second.last_met < oldest; });
  std::erase_if(by_pointer_, [&](const auto& each) {
    const auto owner = threads_.find(each.second);
    return owner == threads_.end() || owner->second.pointer != each.first;
  });
  next_sweep_ = time + kKeepQuietThreads;
}

std::optional<Pid> PythonThreadNames::thread_with(std::uint64_t ident) const {
  const auto found = by_pointer_.lower_bound(ident);
  if (found == by_pointer_.end() || !IS_THREAD_AT(ident, found->first)) return std::nullopt;
  return found->second;
}

// Of the main interpreter, which is the last.
PythonThreadNames::Object PythonThreadNames::active_threads() {
  constexpr int kMostInterpreters = 256;
  if (active_ != 0) return active_;
  const PythonRelease& release = objects_.release();
  std::uint64_t interpreter = objects_.word(interpreters_);
  for (int i = 0; i < kMostInterpreters; ++i) {
    const std::uint64_t next = objects_.word(interpreter + release.walk.interpreter.next);
    if (next == 0) break;
    interpreter = next;
  }
  const Object modules = objects_.word(interpreter + release.modules);
  const std::uint64_t count = objects_.field(modules, 0);
  if (count == modules_searched_ || now() < next_search_) return 0;
  const Nanos start = now();
  const Object threading = objects_.find(objects_.items(modules, kMostModules), "threading").value;
  next_search_ = now() + 100 * (now() - start);
  if (threading == 0) modules_searched_ = count;
  return active_ = objects_.find(objects_.attributes(threading, kMostAttributes), "_active").value;
}

bool PythonThreadNames::look_up(Pid inner_tid, Thread& thread) {
  // Its keys are idents, each of which is its own hash.
  const auto active = objects_.items(active_threads(), kMostThreads);
  const auto found = std::ranges::find_if(
      active, [&](const auto& item) { return IS_THREAD_AT(item.hash, thread.pointer); });
  if (found == active.end()) return false;
  const auto attributes = objects_.attributes(found->value, kMostAttributes);
  // A later thread may have the same ident. After a fork, the id may still be the parent's.
  if (!thread.is_main &&
      objects_.small_int(objects_.find(attributes, "_native_id").value) != raw(inner_tid)) {
    return false;
  }
  const PythonObjects::Item name = objects_.find(attributes, "_name");
  const auto text = objects_.text(name.value);
  if (!text) return false;
  has_renamed_ |= !thread.name.empty() && thread.name != text->utf8;
  thread.name = text->utf8;
  thread.name_slot = name.slot;
  thread.slot_expires = now() + kSecond;
  return true;
}

std::optional<std::string> PythonThreadNames::name(Pid inner_tid) {
  const auto found = threads_.find(inner_tid);
  if (found == threads_.end()) return std::nullopt;
  Thread& thread = found->second;
  const bool is_unchanged = now() < thread.slot_expires &&
                            objects_.string(objects_.word(thread.name_slot)) == thread.name;
  if (is_unchanged || look_up(inner_tid, thread))
    return std::string{truncate_utf8(thread.name, kLongestThreadName)};
  if (thread.is_main && thread.name.empty()) return "MainThread";  // As it will be once asked.
  return std::nullopt;
}

}  // namespace jvmbpf
