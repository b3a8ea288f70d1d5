#include "symbolizer/hotspot/unmounted_threads.h"

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "symbolizer/hotspot/page_cache.h"

namespace jvmbpf {
namespace {

constexpr std::uint64_t kUnderTopFrame = 16;  // Its return address and frame pointer.

// The walker reads to the end of a page, and a little below what it needs.
class PaddedCopy final : public Memory {
 public:
  PaddedCopy(std::uint64_t start, std::string_view bytes) : start_(start), bytes_(bytes) {}

  bool read(VirtAddr address, void* out, std::size_t size) const override {
    constexpr std::uint64_t kPadding = PageCache::kPageSize;
    const std::uint64_t from = raw(address), end = start_ + bytes_.size();
    if (from + kPadding < start_ || from >= end + kPadding) return false;
    std::memset(out, 0, size);
    const std::uint64_t first = std::max(from, start_), last = std::min(from + size, end);
    if (first < last)
      std::memcpy(static_cast<char*>(out) + (first - from), &bytes_[first - start_], last - first);
    return true;
  }

 private:
  std::uint64_t start_;
  std::string_view bytes_;
};

void find_anonymous_holders(std::vector<UnmountedThread>& threads) {
  std::map<std::uint64_t, const UnmountedThread*> holders;
  for (const UnmountedThread& thread : threads) {
    for (const std::uint64_t object : thread.locked) holders[object] = &thread;
  }
  holders.erase(0);
  for (UnmountedThread& thread : threads) {
    const auto found =
        thread.lock && !thread.lock->holder ? holders.find(thread.lock->object) : holders.end();
    if (found != holders.end())
      thread.lock->holder = JavaThreadId{{}, found->second->id, found->second->name};
  }
}

}  // namespace

struct UnmountedThreads::Walker {
  HostWalker& host;
  const hotspot_layout& layout;
  PageCache code;  // A frozen frame keeps its code and its class alive.
  std::uint64_t process_key;
  std::uint32_t max_depth;
  mutable std::set<std::pair<State, std::string>> confirmed{};

  stop_reason add_frames(const Chunk& chunk, std::vector<raw_frame>& frames) const {
    static const RuleLookup kNoRules = [](VirtAddr, unwind_rule&) {
      return STOP_JAVA_FROZEN_FRAMES;
    };
    const PaddedCopy stack{chunk.address, chunk.bytes};
    const auto word = [&](std::uint64_t offset) {
      return stack.get<std::uint64_t>(chunk.address + offset).value_or(0);
    };
    // In a frozen frame, what was a stack address is a word offset from its own place.
    const walk_position top{.regs = {CODE_ADDRESS(word(8)), chunk.address + kUnderTopFrame,
                                     chunk.address + 8 * word(0)},
                            .java = {.chunk = chunk.address,
                                     .chunk_end = chunk.address + chunk.bytes.size(),
                                     .settled = 1,
                                     .ends_with_chunk = 1}};
    const WalkResult walk =
        host.run({.start = top,
                  .stack = stack,
                  .process = code,
                  .find_rule = kNoRules,
                  .jvm = &layout,
                  .max_depth = max_depth - static_cast<std::uint32_t>(frames.size()),
                  .process_key = process_key});
    frames.insert(frames.end(), walk.frames.begin(), walk.frames.end());
    return walk.stop;
  }
};

// The numbers differ even between updates of one release.
UnmountedThreads::State UnmountedThreads::state_of(const JavaObject& thread) {
  if (states_.empty()) {
    using enum State;
    constexpr std::pair<std::string_view, State> kNames[] = {
        {"STARTED", kNew},        {"PARKED", kParked},      {"TIMED_PARKED", kParked},
        {"RUNNABLE", kYielded},   {"UNPARKED", kYielded},   {"YIELDED", kYielded},
        {"WAIT", kWaiting},       {"TIMED_WAIT", kWaiting}, {"BLOCKED", kBlocked},
        {"UNBLOCKED", kUnblocked}};
    const JavaObject statics = containers_.statics();
    for (const auto& [name, state] : kNames) {
      if (const auto number = statics.number<std::int32_t>(name)) states_[number] = state;
    }
    suspended_bit_ = statics.number<std::int32_t>("SUSPENDED");
    if (statics.number<std::int32_t>("STARTED") != 1) states_.clear();  // It has just moved.
  }
  const auto found = states_.find(thread.number<std::int32_t>("state") & ~suspended_bit_);
  return found == states_.end() ? State::kMounted : found->second;
}

std::optional<std::vector<UnmountedThreads::Chunk>> UnmountedThreads::chunks_from(
    JavaObject chunk) const {
  constexpr std::size_t kMostChunks = 64, kMostBytes = 4 << 20;
  const hotspot_continuations& fields = layout_.continuations;
  std::vector<Chunk> chunks;
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < kMostChunks && chunk.is("jdk/internal/vm/StackChunk"); ++i) {
    const std::uint64_t top = chunk.at<std::uint32_t>(fields.sp),
                        bottom = chunk.at<std::uint32_t>(fields.bottom);
    if (top < bottom) {
      const std::uint64_t start = chunk.address() + fields.stack + 8 * top - kUnderTopFrame,
                          size = 8 * (bottom - top) + kUnderTopFrame;
      if ((bytes += size) > kMostBytes) break;
      chunks.push_back({start, std::string(size, '\0')});
      if (!objects_.memory().read(VirtAddr{start}, chunks.back().bytes.data(), size)) break;
    }
    if (!chunk.has("parent")) return chunks;
    chunk = chunk.object("parent");
  }
  return std::nullopt;
}

// A thread that is mounted meanwhile takes its top frames out of the chunk, and what is left looks
// whole. So all is read twice, unless another thread was seen twice with that stack.
bool UnmountedThreads::read(JavaObject thread, const Walker& walker, UnmountedThread& out) {
  constexpr int kAttempts = 3;
  constexpr std::size_t kMostConfirmed = 1024;
  out.id = thread.number<std::uint64_t>("tid");
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const State state = state_of(thread);
    if (state == State::kMounted) return false;
    out.is_runnable =
        state == State::kNew || state == State::kYielded || state == State::kUnblocked;
    out.has_yielded = state == State::kParked || state == State::kYielded;
    out.name = objects_.text_of(thread.reference("name"));
    out.seen_at = now();
    out.stop = STOP_ROOT;
    if (state == State::kNew) return true;
    const JavaObject newest = thread.object("cont").object("tail");
    const auto chunks = chunks_from(newest);
    if (chunks && !objects_.layout().monitors_pin)
      out.locked = locks_.locked_by(newest, layout_.continuations.stack);
    out.lock = state == State::kWaiting ? std::nullopt
                                        : locks_.awaited_by(thread, state == State::kBlocked);
    for (std::size_t i = 0; chunks && i < chunks->size() && out.stop == STOP_ROOT; ++i)
      out.stop = walker.add_frames((*chunks)[i], out.frames);
    const bool is_walked =
        !out.frames.empty() && (out.stop == STOP_ROOT || out.stop == STOP_TOO_DEEP);
    std::pair seen{state, std::string{out.bytes_of_frames()}};
    if (is_walked && walker.confirmed.contains(seen)) return true;
    thread = thread.read_again();
    const bool is_same = thread.number<std::uint64_t>("tid") == out.id;
    if (is_walked && is_same && state_of(thread) == state &&
        chunks_from(thread.object("cont").object("tail")) == chunks) {
      if (walker.confirmed.size() < kMostConfirmed) walker.confirmed.insert(std::move(seen));
      return true;
    }
    out.frames.clear();
    if (!is_same) break;
  }
  out.stop = STOP_JAVA_FROZEN_FRAMES;
  return true;
}

std::optional<UnmountedThreads::Sample> UnmountedThreads::sample(
    const ThreadContainers::Request& request, HostWalker& host, std::uint64_t process_key,
    std::uint32_t max_depth) {
  const Walker walker{host, layout_, PageCache{objects_.memory(), PageCache::kSmallPageSize},
                      process_key, max_depth};
  Sample sample;
  std::size_t scaled = 0;
  const auto read_one = [&](const JavaObject& object) -> std::function<void()> {
    UnmountedThread thread;
    if (!object.is("java/lang/VirtualThread") || !read(object, walker, thread))
      return [&] { ++sample.visited; };
    return [&sample, thread = std::move(thread)]() mutable {
      ++sample.visited;
      sample.threads.push_back(std::move(thread));
    };
  };
  const auto scale = [&](double stands_for) {
    for (; scaled < sample.threads.size(); ++scaled) sample.threads[scaled].stands_for = stands_for;
  };
  if (!containers_.sample(request, read_one, scale)) return std::nullopt;
  find_anonymous_holders(sample.threads);
  return sample;
}

}  // namespace jvmbpf
