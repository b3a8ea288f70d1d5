#include "userspace/record/timers/tick_stacks.h"

#include <algorithm>
#include <array>

#include "base/clock.h"

namespace jvmbpf {

TickStacks::TickStacks(Pid pid, std::uint32_t max_depth, AgentFeed& feed, MappedFiles& files,
                       FrameTable& frames)
    : pid_(pid),
      max_depth_(max_depth),
      feed_(feed),
      files_(files),
      frames_(frames),
      namer_(feed, frames) {
  read_mappings();
}

void TickStacks::read_mappings() {
  mappings_read_ = now();
  const auto ranges = read_executable_maps(pid_);
  if (!ranges || ranges->empty()) return;  // It has exited, and its last ticks need the old ones.
  mappings_.clear();
  for (const MappedRange& range : *ranges) mappings_.push_back({range});
}

// Null for an unknown address. Generated code has no file.
Mapping* TickStacks::mapping_at(VirtAddr address) {
  const auto find = [&]() -> Mapping* {
    const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    return found != mappings_.end() && found->contains(address) ? &*found : nullptr;
  };
  if (now() - mappings_read_ > (find() != nullptr ? kSecond : 20 * kMillisecond)) read_mappings();
  Mapping* mapping = find();
  if (mapping != nullptr && !mapping->file && (mapping->inode != 0 || mapping->path == "[vdso]")) {
    mapping->file = files_.open(pid_, raw(pid_), *mapping);
  }
  return mapping;
}

stop_reason TickStacks::find_rule(VirtAddr pc, unwind_rule& rule) {
  const Mapping* mapping = mapping_at(pc);
  if (mapping == nullptr) return STOP_NO_MAPPING;
  MappedFile* file = mapping->file.get();
  if (file == nullptr || file->kind == MappedFile::Kind::kGenerated) return STOP_JAVA_OFF;
  if (!file->table) {
    auto elf = file->open_elf();
    if (!elf) return STOP_NO_TABLE;
    file->table.emplace(std::move(*elf));
  }
  rule = file->table->rule_at(mapping->offset_of(pc));
  return STOP_NONE;
}

stop_reason TickStacks::walk_native(const channel::Tick& tick, std::string_view stack,
                                    StagedSample& sample, VirtAddr& generated) {
  std::array<__u64, USER_REGISTERS> registers{};
  std::ranges::copy(tick.registers, registers.begin());
  const StackCopy copy{VirtAddr{registers[REG_SP] - channel::kUnderSp},
                       std::as_bytes(std::span{stack})};
  const RuleLookup lookup = [&](VirtAddr pc, unwind_rule& rule) { return find_rule(pc, rule); };
  const WalkResult walk = walker_.run({.start = position_at(VirtAddr{tick.ip}, registers, 0),
                                       .stack = copy,
                                       .process = copy,
                                       .find_rule = lookup,
                                       .max_depth = max_depth_});
  for (const raw_frame& frame : walk.frames) {
    const VirtAddr address{std::uint64_t{frame.address} -
                           ((frame.flags & FRAME_EXACT_PC) != 0 ? 0 : 1)};
    const Mapping* mapping = mapping_at(address);
    if (mapping == nullptr) return STOP_NO_MAPPING;
    if (!mapping->file || mapping->file->kind == MappedFile::Kind::kGenerated) {
      generated = address;
      break;
    }
    sample.sites.push_back(Site::in_file(*mapping->file, mapping->offset_of(address)));
  }
  return walk.stop;
}

void TickStacks::add_unnamed(std::string_view name, FrameKind kind, StagedSample& sample) {
  sample.sites.push_back(
      Site::named(frames_.intern({.name = name, .kind = kind, .flags = kFrameUnnamed})));
}

void TickStacks::build(const channel::Tick& tick, std::string_view stack, StagedSample& sample) {
  VirtAddr generated{tick.ip};
  const stop_reason stop =
      tick.in_code_cache != 0 ? STOP_JAVA_OFF : walk_native(tick, stack, sample, generated);
  if (stop == STOP_ROOT) return;

  const Question question{tick.tid, tick.ip, tick.registers[REG_SP], sample.time};
  const AgentAnswer* answer = feed_.answers.pair(question).answer;
  NamedStack java{.cut = "no answer from the agent"};
  if (answer != nullptr) java = namer_.java_frames(*answer);
  if (stop == STOP_JAVA_OFF) {
    if (const auto stub = namer_.name_stub(generated, sample.time))
      sample.sites.push_back(Site::named(*stub));
    if (java.frames.empty()) add_unnamed("[jit]", FrameKind::kC2, sample);
    sample.cut_reason = java.cut;
  } else {
    if (sample.sites.empty()) add_unnamed("[unknown]", FrameKind::kNative, sample);
    if (!java.frames.empty()) add_unnamed("[missing frames]", FrameKind::kNative, sample);
    sample.cut_reason =
        stop == STOP_UNREADABLE_STACK ? "native stack not copied" : cut_reason(stop);
  }
  for (const FrameId frame : java.frames) sample.sites.push_back(Site::named(frame));
}

}  // namespace jvmbpf
