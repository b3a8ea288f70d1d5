#include "symbolizer/jit/code_map.h"

#include <algorithm>
#include <utility>

#include "symbolizer/jit/record_reader.h"

namespace jvmbpf {
namespace {

constexpr int kMaxSearchSteps = 4096;   // A hostile map must not make a lookup slow.
constexpr int kMaxInlinedFrames = 256;  // MaxForceInlineLevel is 100.
constexpr std::uint64_t kLargestNmethodHeader = 256 << 10;  // With its relocations.

std::size_t bytes_held_by(const JitCode& code) { return 2 * sizeof(code) + code.details.size(); }

bool code_covers(const JitCode& code, VirtAddr address) {
  return raw(address) - raw(code.start) < code.size;
}

// Calls `visit(offset, frames, how many are new)`, with frames outermost first, while it gives
// true.
template <typename Visit>
void for_each_scope(std::string_view changes, const Visit& visit) {
  RecordReader reader{changes};
  std::vector<channel::JavaFrame> frames;
  while (!reader.at_end()) {
    const auto change = reader.take<channel::ScopeChange>();
    RecordReader added{reader.take_bytes(change.added * sizeof(channel::JavaFrame))};
    if (!reader.ok() || change.kept > frames.size() ||
        change.kept + change.added > kMaxInlinedFrames) {
      return;
    }
    frames.resize(change.kept);
    while (!added.at_end()) frames.push_back(added.take<channel::JavaFrame>());
    if (!visit(change.offset, frames, change.added)) return;
  }
}

}  // namespace

std::vector<channel::JavaFrame> JitCode::frames_at(VirtAddr address) const {
  std::vector<channel::JavaFrame> found{{method, channel::kUnknownBci}};
  for_each_scope(details, [&](std::uint32_t offset, const auto& frames, std::size_t /*added*/) {
    if (offset < raw(address) - raw(start)) return true;
    if (!frames.empty() && frames[0].method == method) found.assign(frames.rbegin(), frames.rend());
    return false;
  });
  return found;
}

CodeMap::Live::iterator CodeMap::retire(Live::iterator code, Nanos time) {
  code->second.unloaded = time;
  largest_retired_ = std::max(largest_retired_, code->second.size);
  retired_.emplace(code->first, std::move(code->second));
  return live_.erase(code);
}

void CodeMap::load(JitCode code) {
  if (code.size == 0) return;
  auto next = live_.lower_bound(code.start);
  if (next != live_.end() && next->first == code.start && next->second.size == code.size &&
      next->second.method == code.method && next->second.compile_id == code.compile_id &&
      next->second.details == code.details) {
    return;  // Published twice.
  }
  if (next != live_.begin() && code_covers(std::prev(next)->second, code.start)) {
    retire(std::prev(next), code.loaded);
  }
  while (next != live_.end() && code_covers(code, next->first)) next = retire(next, code.loaded);

  if (bytes_ + bytes_held_by(code) > kBudget || compiled_.size() > channel::kMaxMethodIds) {
    over_budget_ = true;
    return;
  }
  bytes_ += bytes_held_by(code);
  if (knows_compiled_) add_compiled_methods(code);
  live_.emplace(code.start, std::move(code));
}

void CodeMap::add_compiled_methods(const JitCode& code) {
  if (code.method == 0) return;
  compiled_.insert(code.method);
  for_each_scope(code.details, [&](std::uint32_t, const auto& frames, std::size_t added) {
    for (std::size_t i = frames.size() - added; i < frames.size(); ++i) {
      compiled_.insert(std::uint64_t{frames[i].method});
    }
    return compiled_.size() <= channel::kMaxMethodIds;
  });
}

bool CodeMap::was_compiled(std::uint64_t method) {
  if (!std::exchange(knows_compiled_, true)) {
    for (const auto& [start, code] : live_) add_compiled_methods(code);
    for (const auto& [start, code] : retired_) add_compiled_methods(code);
  }
  return compiled_.contains(method);
}

void CodeMap::unload(VirtAddr start, std::uint64_t method, Nanos time) {
  const auto code = live_.find(start);
  if (code != live_.end() && code->second.method == method) retire(code, time);
}

void CodeMap::unload_all(Nanos time) {
  for (auto code = live_.begin(); code != live_.end();) code = retire(code, time);
}

void CodeMap::forget_before(Nanos time) {
  largest_retired_ = 0;
  for (auto code = retired_.begin(); code != retired_.end();) {
    if (code->second.unloaded < time) {
      bytes_ -= bytes_held_by(code->second);
      code = retired_.erase(code);
    } else {
      largest_retired_ = std::max(largest_retired_, code->second.size);
      ++code;
    }
  }
}

const JitCode* CodeMap::find_nmethod(VirtAddr blob, std::uint32_t compile_id) const {
  const auto search = [&](const auto& codes) -> const JitCode* {
    auto code = codes.upper_bound(blob);
    for (int steps = 0; code != codes.end() && steps < kMaxSearchSteps; ++code, ++steps) {
      if (code->second.compile_id == compile_id) return &code->second;
      if (raw(code->first) - raw(blob) > kLargestNmethodHeader) break;
    }
    return nullptr;
  };
  if (compile_id == 0) return nullptr;
  const JitCode* retired = search(retired_);
  return retired != nullptr ? retired : search(live_);
}

const JitCode* CodeMap::find(VirtAddr address, Nanos time) const {
  const JitCode* found = nullptr;
  int candidates = 0;
  const auto consider = [&](const JitCode& code) {
    if (code_covers(code, address) && code.loaded <= time + kReportingDelay &&
        time < code.unloaded) {
      found = &code;
      ++candidates;
    }
  };
  if (const auto after = live_.upper_bound(address); after != live_.begin()) {
    consider(std::prev(after)->second);
  }
  auto code = retired_.upper_bound(address);
  for (int steps = 0; code != retired_.begin(); ++steps) {
    if (raw(address) - raw((--code)->first) >= largest_retired_) break;
    if (steps == kMaxSearchSteps) return nullptr;
    consider(code->second);
  }
  return candidates == 1 ? found : nullptr;
}

}  // namespace jvmbpf
