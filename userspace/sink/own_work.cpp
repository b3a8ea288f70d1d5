#include "userspace/sink/own_work.h"

#include <bpf/bpf.h>
#include <fmt/format.h>

#include <charconv>
#include <filesystem>

#include "jvm-agent/channel.h"

namespace jvmbpf {
namespace {

bool is_in_agent(const Frame& frame) {
  return frame.module.find(channel::kName) != std::string_view::npos;
}

// Such a function of the agent calls what the program meant to call, and nothing else but the
// agent's own.
bool passes_call_on(std::string_view function) {
  return function.ends_with("_hook") || function.ends_with("on_fill_in_stack_trace");
}

}  // namespace

OwnWork::OwnWork(FrameTable& frames)
    : frames_(frames), label_(frames.intern({.name = kOwnWorkFrame, .kind = FrameKind::kLabel})) {}

void OwnWork::find_own_programs() {
  namespace fs = std::filesystem;
  std::error_code error, ignored;
  for (fs::directory_iterator entry{"/proc/self/fd", error}; !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (fs::read_symlink(entry->path(), ignored) != "anon_inode:bpf-prog") continue;
    const std::string name = entry->path().filename();
    int fd = -1;
    std::from_chars(name.data(), name.data() + name.size(), fd);
    bpf_prog_info info{};
    __u32 size = sizeof(info);
    if (bpf_obj_get_info_by_fd(fd, &info, &size) != 0) continue;
    own_tags_.insert(fmt::format("{:02x}", fmt::join(info.tag, "")));
    if (info.type == BPF_PROG_TYPE_KPROBE) has_probes_ = true;
  }
}

bool OwnWork::is_ours_in_kernel(std::string_view function) {
  constexpr std::string_view kProgram = "bpf_prog_";
  constexpr std::size_t kTagLength = 2 * std::size_t{BPF_TAG_SIZE};
  const bool is_trap = function == "uprobe_notify_resume" || function == "asm_exc_int3" ||
                       function == "asm_exc_debug" || function == "el0_dbg";
  if (!is_trap && !function.starts_with(kProgram)) return false;
  find_own_programs();  // Some are loaded late. Each frame is asked about only once.
  return is_trap ? has_probes_
                 : own_tags_.contains(std::string{function.substr(kProgram.size(), kTagLength)});
}

OwnWork::Owner OwnWork::owner_of(FrameId id) {
  if (raw(id) >= owners_.size()) owners_.resize(raw(id) + 1);
  Owner& owner = owners_[raw(id)];
  if (owner != Owner::kUnknown) return owner;
  const Frame frame = frames_[id];
  if (frame.kind == FrameKind::kKernel) {
    return owner = is_ours_in_kernel(frame.name) ? Owner::kJvmbpf : Owner::kKernel;
  }
  if (is_in_agent(frame))
    return owner = passes_call_on(frame.name) ? Owner::kAgentHook : Owner::kJvmbpf;
  const bool is_probe =
      frame.kind != FrameKind::kLabel && frame.name.starts_with("java.lang.JvmbpfProbe");
  return owner = is_probe ? Owner::kJvmbpf : Owner::kProgram;
}

std::span<const FrameId> OwnWork::set_apart(StagedSample& sample, std::span<const FrameId> stack) {
  const std::optional<Thread>& thread = sample.thread->description;
  bool is_ours = thread && thread->name == channel::kName;
  bool has_user_frame = false;
  stack_.clear();
  for (auto id = stack.begin(); id != stack.end() && !is_ours; ++id) {
    const Owner owner = owner_of(*id);
    if (owner == Owner::kAgentHook) {
      is_ours = !has_user_frame;
      continue;
    }
    is_ours = owner == Owner::kJvmbpf;
    has_user_frame |= owner == Owner::kProgram;
    stack_.push_back(*id);
  }
  if (is_ours) {
    stack_ = {label_};
    sample.cut_reason = {};  // The frames that the walk missed would have gone too.
  }
  return stack_;
}

}  // namespace jvmbpf
