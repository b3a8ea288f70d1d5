#include "symbolizer/unwind/host_walker.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "bpf/unwind/unwind.h"

struct jvmbpf::HostWalker::State : walk {
  const WalkInput* input = nullptr;
  VirtAddr unreadable_at{};
  std::vector<cached_site> sites;
};

static const jvmbpf::WalkInput& input_of(walk* w) {
  return *static_cast<jvmbpf::HostWalker::State*>(w)->input;
}

static int read_stack_piece(walk* w, void* out, __u32 size, __u64 address) {
  if (input_of(w).stack.read(jvmbpf::VirtAddr{address}, out, size)) return 0;
  static_cast<jvmbpf::HostWalker::State*>(w)->unreadable_at = jvmbpf::VirtAddr{address};
  return 1;
}

static int read_user(walk* w, void* out, __u32 size, __u64 address) {
  if (input_of(w).stack.read(jvmbpf::VirtAddr{address}, out, size)) return 0;
  if (input_of(w).process.read(jvmbpf::VirtAddr{address}, out, size)) return 0;
  std::memset(out, 0, size);  // As the kernel's helper does.
  return 1;
}

static cached_site* cached_site_at(walk* w, __u32 index) {
  if (w->process_key == 0) return nullptr;
  auto& sites = static_cast<jvmbpf::HostWalker::State*>(w)->sites;
  sites.resize(CACHED_SITES);
  return &sites[index];
}

static int find_rule(walk* w, __u64 pc) {
  return input_of(w).find_rule(jvmbpf::VirtAddr{pc}, w->rule);
}

namespace jvmbpf {

bool StackCopy::read(VirtAddr address, void* out, std::size_t size) const {
  const std::uint64_t offset = raw(address) - raw(start_);
  if (offset >= bytes_.size() || size > bytes_.size() - offset) return false;
  std::memcpy(out, bytes_.data() + offset, size);
  return true;
}

walk_position position_at(VirtAddr pc, std::span<const __u64, USER_REGISTERS> registers,
                          std::uint64_t thread_pointer) {
  walk_position at{};
  std::copy(registers.begin(), registers.end(), at.gpr);
  start_at_registers(&at, raw(pc), thread_pointer);
  return at;
}

std::string_view cut_reason(stop_reason stop) {
  switch (stop) {
    case STOP_ROOT:
      return "";
    case STOP_NEEDS_TABLE:
      return "unwind table not loaded yet";
    case STOP_NO_TABLE:
      return "no unwind table";
    case STOP_UNSUPPORTED_RULE:
      return "unsupported unwind rule";
    case STOP_UNREADABLE_STACK:
      return "unreadable stack";
    case STOP_TOO_DEEP:
      return "too deep";
    case STOP_NO_MAPPING:
      return "unknown code address";
    case STOP_GOROUTINE:
      return "goroutine not reached";
    case STOP_JAVA_OFF:
      return "Java frames not walked";
    case STOP_JAVA_UNKNOWN_CODE:
      return "unknown Java code";
    case STOP_JAVA_TOP_FRAME:
      return "half-built Java frame";
    case STOP_JAVA_BAD_FRAME:
      return "bad Java frame";
    case STOP_JAVA_FROZEN_FRAMES:
      return "frozen frames unreadable";
    default:
      return "bad frame";
  }
}

HostWalker::HostWalker() : state_(std::make_unique<State>()) {}
HostWalker::~HostWalker() = default;

WalkResult HostWalker::run(const WalkInput& input) {
  State& w = *state_;
  w.input = &input;
  w.at = input.start;
  w.depth = 0;
  w.unreadable_at = {};
  w.max_depth = std::min<std::uint32_t>(input.max_depth, MAX_FRAMES);
  w.on_host = !input.thread_is_stopped;
  w.process_key = input.process_key;
  w.has_jvm = input.jvm != nullptr;
  if (input.jvm != nullptr) w.jvm = *input.jvm;
  w.has_python = input.python != nullptr;
  if (input.python != nullptr) w.cpython = *input.python;
  const auto run_to_end = [&](auto step) {
    for (int steps = 0; steps < MAX_STEPS; ++steps) {
      if (step(&w)) return true;
    }
    return false;
  };
  begin_walk(&w);
  if (!run_to_end(walk_step)) w.at.stop = STOP_TOO_DEEP;
  WalkResult result{{w.frames, w.depth}, static_cast<stop_reason>(w.at.stop), w.unreadable_at};
  if (w.has_python && input.thread_is_stopped && begin_python_walk(&w, true)) {
    end_python_walk(&w, run_to_end(python_step));
    result.heap_frames = std::span{w.frames, w.depth}.subspan(result.frames.size());
  }
  return result;
}

}  // namespace jvmbpf
