#include "userspace/formats/jfr/constants.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/file.h"
#include "userspace/query/frame_name.h"

namespace jvmbpf {
namespace {

constexpr std::string_view kJfrSymbol = "jdk.types.Symbol";
constexpr std::string_view kJfrPackage = "jdk.types.Package";
constexpr std::string_view kJfrClassLoader = "jdk.types.ClassLoader";
constexpr std::string_view kJfrStackFrame = "jdk.types.StackFrame";
constexpr std::string_view kJfrFrameType = "jdk.types.FrameType";

// By key, since async-profiler's converter goes by those.
constexpr std::array<std::string_view, 7> kJfrFrameTypes{
    "Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled"};

// By FrameKind and by ThreadState.
constexpr std::array<std::uint8_t, kFrameKindCount> kJfrFrameTypeKeys{3, 5, 0, 6, 1, 2, 4, 3, 0};
constexpr std::array<std::string_view, 4> kJfrStates{"STATE_RUNNABLE", "STATE_RUNNABLE",
                                                     "STATE_SLEEPING", "STATE_SLEEPING"};

// The JDK's tools fail on a descriptor that they can't parse.
std::string_view jfr_descriptor(std::string_view signature) {
  static const RE2 descriptor{R"(\((\[*([BCDFIJSZ]|L[^;()]+;))*\)\[*([BCDFIJSZV]|L[^;()]+;))"};
  return RE2::FullMatch(re2::StringPiece{signature.data(), signature.size()}, descriptor)
             ? signature
             : "()V";
}

}  // namespace

std::vector<JfrType> jfr_value_types() {
  using enum JfrType::Role;
  using enum JfrField::Storage;
  const std::vector<JfrField> value{{"value", kJfrString}};
  return {
      {"boolean"},
      {"int"},
      {"long"},
      {kJfrString},
      {"jdk.jfr.ContentType", kAnnotation},
      {"jdk.jfr.Label", kAnnotation, value},
      {"jdk.jfr.Timestamp", kUnit, value},
      {"jdk.jfr.Timespan", kUnit, value},
      {"jdk.jfr.DataAmount", kUnit, value},
      {"jdk.jfr.MemoryAddress", kUnit},
      {kJfrSymbol, kWrapper, {{"string", kJfrString}}},
      {kJfrFrameType, kWrapper, {{"description", kJfrString}}},
      {kJfrThreadState, kWrapper, {{"name", kJfrString}}},
      {kJfrPackage, kValue, {{"name", kJfrSymbol, kPooled}}},
      {kJfrClassLoader, kValue, {{"type", kJfrClass, kPooled}, {"name", kJfrSymbol, kPooled}}},
      {kJfrClass,
       kValue,
       {{"classLoader", kJfrClassLoader, kPooled},
        {"name", kJfrSymbol, kPooled},
        {"package", kJfrPackage, kPooled},
        {"modifiers", "int"}}},
      {kJfrMethod,
       kValue,
       {{"type", kJfrClass, kPooled},
        {"name", kJfrSymbol, kPooled},
        {"descriptor", kJfrSymbol, kPooled},
        {"modifiers", "int"},
        {"hidden", "boolean"}}},
      {kJfrStackFrame,
       kValue,
       {{"method", kJfrMethod, kPooled},
        {"lineNumber", "int"},
        {"bytecodeIndex", "int"},
        {"type", kJfrFrameType, kPooled}}},
      {kJfrStackTrace, kValue, {{"truncated", "boolean"}, {"frames", kJfrStackFrame, kArray}}},
      {kJfrThread,
       kValue,
       {{"osName", kJfrString},
        {"osThreadId", "long"},
        {"javaName", kJfrString},
        {"javaThreadId", "long"},
        {"processName", kJfrSymbol, kPooled},  // The converter takes further fields for numbers.
        {"processId", "long"}}},
  };
}

JfrConstants::JfrConstants(const Profile& profile, JfrChunk& chunk)
    : profile_(profile),
      chunk_(chunk),
      threads_(profile.threads.size()),
      frames_(profile.frames.size()) {
  for (std::size_t key = 0; key < kJfrFrameTypes.size(); ++key) {
    chunk_.define(kJfrFrameType, key, JfrValues{}.text(kJfrFrameTypes.at(key)));
  }
}

std::uint64_t JfrConstants::thread(ThreadId id) {
  std::uint64_t& key = threads_[raw(id)];
  return key != 0 ? key : key = thread(profile_.threads[raw(id)]);
}

std::uint64_t JfrConstants::whole_process(ProcessId id) {
  return thread({id, profile_.processes[raw(id)].pid, "JVM"});
}

std::uint64_t JfrConstants::thread(const Thread& thread) {
  const Process& process = profile_.processes[raw(thread.process)];
  JfrValues values;
  // Readers tell threads apart by the Java id, which a recording has only of virtual ones. The
  // stand-in keeps those apart from the kernel's ids.
  values.text(thread.name).number(thread.virtual_id != 0 ? 0 : raw(thread.tid));
  values.text(thread.name).number(raw(thread.tid));
  return chunk_.constant(kJfrThread, values.number(symbol(process.name)).number(raw(process.pid)));
}

std::uint64_t JfrConstants::stack(StackId leaf, bool truncated) {
  std::uint64_t& key = stacks_[std::pair{leaf, truncated}];
  if (key != 0) return key;
  JfrValues frames;
  std::uint64_t depth = 0;
  for (StackId id = leaf; id != kEmptyStack; id = profile_.stacks[raw(id)].parent, ++depth) {
    frames.append(frame(profile_.stacks[raw(id)].frame));
  }
  return key = chunk_.constant(kJfrStackTrace,
                               JfrValues{}.number(truncated ? 1 : 0).number(depth).append(frames));
}

std::uint64_t JfrConstants::state(ThreadState state) {
  return chunk_.constant(kJfrThreadState, JfrValues{}.text(kJfrStates.at(raw(state))));
}

std::uint64_t JfrConstants::java_class(std::string_view name) {
  std::string internal{name};
  std::ranges::replace(internal, '.', '/');
  std::uint64_t package = 0;
  if (const std::size_t slash = internal.rfind('/'); slash != std::string::npos) {
    package = chunk_.constant(kJfrPackage, JfrValues{}.number(symbol(internal.substr(0, slash))));
  }
  return chunk_.constant(kJfrClass,
                         JfrValues{}.number(0).number(symbol(internal)).number(package).number(0));
}

std::uint64_t JfrConstants::symbol(std::string_view text) {
  return text.empty() ? 0 : chunk_.constant(kJfrSymbol, JfrValues{}.text(text));
}

// Native code has its module's base name for a class, or else its kind.
std::uint64_t JfrConstants::method(const Frame& frame) {
  std::string_view owner = base_name(frame.module);
  if (owner.empty()) owner = kind_name(frame.kind);
  std::string_view name = frame.name;
  if (const std::size_t dot = name.rfind('.');
      is_managed_frame(frame.kind) && dot != std::string_view::npos) {
    owner = name.substr(0, dot);
    name.remove_prefix(dot + 1);
  }
  constexpr std::uint64_t kNativeModifier = 0x100;
  JfrValues values;
  values.number(java_class(owner)).number(symbol(name));
  values.number(symbol(jfr_descriptor(frame.signature)));
  values.number((frame.flags & kFrameNativeMethod) != 0 ? kNativeModifier : 0).number(0);
  return chunk_.constant(kJfrMethod, values);
}

const JfrValues& JfrConstants::frame(FrameId id) {
  constexpr std::uint32_t kUnknown = 0xFFFF'FFFF;  // -1 as an int.
  JfrValues& values = frames_[raw(id)];
  if (!values.bytes().empty()) return values;
  const Frame frame = profile_.frames[id];
  return values.number(method(frame))
      .number(frame.line != 0 ? frame.line : kUnknown)
      .number(0)
      .number(kJfrFrameTypeKeys.at(raw(frame.kind)));
}

}  // namespace jvmbpf
