#include "userspace/runtimes/hotspot/timers/tick_stacks.h"

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "symbolizer/hotspot/walk_layout.h"
#include "symbolizer/stitch/top_method.h"
#include "symbolizer/unwind/instruction_of.h"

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

void TickStacks::read_code_of(const RunningJvm& jvm) {
  const auto layout = read_walk_layout(jvm.vm(), jvm.memory());
  auto namer = JavaNamer::create(jvm.vm(), jvm.memory(), frames_);
  if (layout && namer) jvm_.emplace(ReadableJvm{jvm.memory(), *layout, std::move(*namer)});
}

void TickStacks::begin_batch() {
  if (jvm_) jvm_->namer.begin_batch();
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
  UnwindTable* table = file->use_table();
  if (table == nullptr) return STOP_NO_TABLE;
  rule = table->rule_at(mapping->offset_of(pc));
  return STOP_NONE;
}

WalkResult TickStacks::walk(const channel::Tick& tick, std::string_view stack,
                            const hotspot_layout* jvm, std::uint32_t max_depth) {
  std::array<__u64, USER_REGISTERS> registers{};
  std::ranges::copy(tick.registers, registers.begin());
  const StackCopy copy{VirtAddr{registers[REG_SP] - channel::kUnderSp},
                       std::as_bytes(std::span{stack})};
  const RuleLookup lookup = [&](VirtAddr pc, unwind_rule& rule) { return find_rule(pc, rule); };
  return walker_.run({.start = position_at(VirtAddr{tick.ip}, registers, 0),
                      .stack = copy,
                      .process = jvm != nullptr ? jvm_->memory : copy,
                      .find_rule = lookup,
                      .jvm = jvm,
                      .max_depth = max_depth});
}

std::vector<FrameId> TickStacks::top_java_frame(const channel::Tick& tick, std::string_view stack,
                                                std::size_t frames_above) {
  constexpr std::uint32_t kMostStubs = 2;
  if (!jvm_) return {};
  const auto depth = static_cast<std::uint32_t>(frames_above) + kMostStubs + 1;
  for (const raw_frame& frame :
       walk(tick, stack, &jvm_->layout, std::min(depth, max_depth_)).frames) {
    if (frame.kind == FRAME_NATIVE || frame.kind == FRAME_STUB) continue;
    std::vector<FrameId> named;
    if (frame.kind != FRAME_GAP) jvm_->namer.append(frame, JavaNamer::kNoEpoch, named);
    return named;
  }
  return {};
}

stop_reason TickStacks::walk_native(const channel::Tick& tick, std::string_view stack,
                                    StagedSample& sample, VirtAddr& generated) {
  const WalkResult native = walk(tick, stack, nullptr, max_depth_);
  for (const raw_frame& frame : native.frames) {
    const VirtAddr address = instruction_of(frame);
    const Mapping* mapping = mapping_at(address);
    if (mapping == nullptr) return STOP_NO_MAPPING;
    if (!mapping->file || mapping->file->kind == MappedFile::Kind::kGenerated) {
      generated = address;
      break;
    }
    sample.sites.push_back(Site::in_file(*mapping->file, mapping->offset_of(address)));
  }
  return native.stop;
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
    // A stub's caller is at no safepoint, even if AsyncGetCallTrace finds it by itself.
    if (tick.in_code_cache != 0 && java.top == NamedStack::Top::kExact && !java.frames.empty() &&
        frames_[java.frames.front()].kind != FrameKind::kInterpreted) {
      java.top = NamedStack::Top::kInlinedAreUnmarked;
    }
    if (java.top != NamedStack::Top::kExact) {
      mend_top_method(java, top_java_frame(tick, stack, sample.sites.size()), false, frames_);
    }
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
