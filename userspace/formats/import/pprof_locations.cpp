#include "userspace/formats/import/pprof_locations.h"

#include <fmt/core.h>

#include "base/file.h"
#include "base/text.h"
#include "userspace/formats/import/spelling.h"
#include "userspace/formats/recording/recording_format.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kHeldByAPprofEntry = 64;

}  // namespace

PprofLocations::PprofLocations(const PprofMessage& file, ImportBuilder& builder)
    : builder_(builder), strings_(file.parts(pprof::kString)) {
  for (const std::string_view bytes : file.parts(pprof::kMapping)) {
    const PprofMessage mapping = parse(bytes);
    const std::string_view path = string(mapping.number(pprof::kMappingFile));
    if (mappings_.empty() && !path.starts_with('[')) program_ = base_name(path);
    builder_.hold(kHeldByAPprofEntry);
    mappings_[mapping.number(pprof::kId)] = {
        path, mapping.number(pprof::kMappingStart) - mapping.number(pprof::kMappingOffset)};
  }
  const auto index = [&](PprofMessage::Tag tag, auto& table) {
    for (const std::string_view bytes : file.parts(tag)) {
      builder_.hold(kHeldByAPprofEntry);
      table[parse(bytes).number(pprof::kId)] = bytes;
    }
  };
  index(pprof::kFunction, functions_);
  index(pprof::kLocation, locations_);
}

PprofMessage PprofLocations::parse(std::string_view bytes) {
  PprofMessage message{bytes, builder_};
  are_whole_ = are_whole_ && message.is_whole();
  return message;
}

std::string_view PprofLocations::string(std::uint64_t index) {
  if (index < strings_.size()) return truncate_utf8(strings_[index], recording::kMaxStringSize);
  are_whole_ = false;
  return {};
}

FrameId PprofLocations::function_frame(std::uint64_t id, std::uint64_t mapping) {
  if (const auto found = function_frames_.find({id, mapping}); found != function_frames_.end())
    return found->second;
  const auto bytes = functions_.find(id);
  are_whole_ = are_whole_ && bytes != functions_.end();
  const std::string_view record = bytes == functions_.end() ? "" : bytes->second;
  const PprofMessage function = parse(record);
  std::string_view name = string(function.number(pprof::kName));
  const std::string_view system_name = string(function.number(pprof::kSystemName));
  // Ours is the name with the suffix of its kind.
  if (name.empty() || (system_name.starts_with(name) && system_name.ends_with(']')))
    name = system_name;
  const std::string_view module = mappings_[mapping].file;
  const std::string_view file = string(function.number(pprof::kFile));
  builder_.hold(kHeldByAPprofEntry + record.size() + name.size() + module.size() + file.size());

  FrameKind kind = FrameKind::kNative;
  if (module.starts_with("[kernel")) kind = FrameKind::kKernel;
  if (base_name(module) == "libjvm.so") kind = FrameKind::kJvm;
  if (file.ends_with(".py") || file.starts_with("<frozen ")) kind = FrameKind::kPython;
  const SpelledFrame spelled = spell_frame(name.empty() ? "[unknown]" : name, kind);
  Frame frame = spelled.frame();
  if (!is_managed_frame(frame.kind)) frame.module = module;
  frame.file = file;
  if (stands_for_a_name(spelled.name)) frame.flags = kFrameUnnamed;
  return function_frames_[{id, mapping}] = builder_.frame(frame);
}

const std::vector<FrameId>& PprofLocations::frames_of(std::uint64_t id) {
  if (const auto found = frames_.find(id); found != frames_.end()) return found->second;
  const auto bytes = locations_.find(id);
  are_whole_ = are_whole_ && bytes != locations_.end();
  const PprofMessage location = parse(bytes == locations_.end() ? "" : bytes->second);
  const std::uint64_t mapping = location.number(pprof::kMappingId);
  FrameTable& table = builder_.profile().frames;
  std::vector<FrameId> frames;
  for (const std::string_view part : location.parts(pprof::kLine)) {
    const PprofMessage line = parse(part);
    FrameId frame = function_frame(line.number(pprof::kFunctionId), mapping);
    if (const std::uint64_t number = line.number(pprof::kLineNumber); number - 1 < INT32_MAX)
      frame = table.intern_like(frame, number, table[frame].kind, table[frame].flags);
    builder_.hold(kHeldByAPprofEntry);
    frames.push_back(frame);
  }
  if (frames.empty()) {
    const auto [file, bias] = mappings_[mapping];
    const std::uint64_t address = location.number(pprof::kAddress);
    const std::string name = address == 0 ? "[unknown]"
                             : file.empty()
                                 ? fmt::format("{:#x}", address)
                                 : fmt::format("{}+{:#x}", base_name(file), address - bias);
    builder_.hold(kHeldByAPprofEntry + file.size());
    frames.push_back(builder_.frame({.name = name, .module = file, .flags = kFrameUnnamed}));
  }
  return frames_[id] = std::move(frames);
}

ImportedStack PprofLocations::stack(std::span<const std::uint64_t> ids, bool leaf_is_label) {
  constexpr std::size_t kMostInlined = 64;
  std::vector<FrameId> frames;
  for (const std::uint64_t id : ids) {
    const std::vector<FrameId>& more = frames_of(id);
    // One byte can stand for any number of frames, which must not cost as much time.
    if (more.size() > kMostInlined) builder_.hold(more.size());
    frames.insert(frames.end(), more.begin(), more.end());
    if (frames.size() > recording::kMaxStackDepth) break;
  }
  const FrameTable& table = builder_.profile().frames;
  std::string_view reason;
  constexpr std::string_view kCutRoot = "[cut: ";
  if (const std::string_view root = frames.empty() ? "" : table[frames.back()].name;
      root.starts_with(kCutRoot) && root.ends_with(']')) {
    reason = root.substr(kCutRoot.size(), root.size() - kCutRoot.size() - 1);
    frames.pop_back();
  }
  if (leaf_is_label && !frames.empty())
    frames[0] = builder_.profile().frames.intern_like(frames[0], 0, FrameKind::kLabel, 0);
  return builder_.stack(frames, reason);
}

}  // namespace jvmbpf
