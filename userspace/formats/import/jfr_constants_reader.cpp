#include "userspace/formats/import/jfr_constants_reader.h"

#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/secrets.h"
#include "userspace/formats/import/spelling.h"
#include "userspace/query/frame_name.h"

namespace jvmbpf {
namespace {

constexpr const char* kUnnamedJvm = "java";

// The JDK's "Native" is a Java method that is declared so. The other writers' is C.
FrameKind kind_of_jfr_frame(std::string_view type, std::string_view owner, JfrWriter writer) {
  using enum FrameKind;
  if (type == "Interpreted") return kInterpreted;
  if (type == "C1 compiled") return kC1;
  if (type == "Inlined") return kInlined;
  if (type == "Kernel") return kKernel;
  if (writer == JfrWriter::kJdk || (type != "Native" && type != "C++")) return kC2;
  if (writer == JfrWriter::kJvmbpf && owner == "label") return kLabel;
  return owner == "libjvm.so" || (writer == JfrWriter::kJvmbpf && type == "C++") ? kJvm : kNative;
}

bool ends_async_profiler_walk(const std::string& name) {
  static const RE2 names{
      R"(truncated|break_\w+|not_walkable_\w+|unknown_(Java|state|nmethod)|unexpected_state)"
      R"(|no_Java_frame|GC_active|deoptimization|safepoint|skipped)"};
  return RE2::FullMatch(name, names);
}

}  // namespace

bool declares_frame_type(JfrChunkReader& chunk, std::string_view description) {
  const JfrClass* types = chunk.type("jdk.types.FrameType");
  return types != nullptr && std::ranges::any_of(types->pool, [&](const auto& entry) {
           return JfrValue{chunk, *types, entry.second}.text() == description;
         });
}

JfrWriter writer_of(JfrChunkReader& chunk) {
  if (chunk.type("jvmbpf.Sample") != nullptr) return JfrWriter::kJvmbpf;
  return declares_frame_type(chunk, "Kernel") ? JfrWriter::kAsyncProfiler : JfrWriter::kJdk;
}

std::string jfr_method_name(const JfrValue& method) {
  const std::string owner = spell_java_class(method["type"]["name"].text());
  const std::string name = method["name"].text();
  return owner + (owner.empty() || name.empty() ? "" : ".") + name;
}

ProcessId JfrProcesses::named(Pid pid, const std::string& name) {
  const auto [entry, is_new] = known_.try_emplace({pid, name});
  if (is_new) entry->second = builder_.add_process({.pid = pid, .name = builder_.text(name)});
  return entry->second;
}

ProcessId JfrProcesses::current() {
  if (!current_) {
    current_ = named(Pid{}, kUnnamedJvm);
    builder_.profile().processes[raw(*current_)].jvm.emplace();
  }
  return *current_;
}

void JfrProcesses::describe(const JfrValue& event) {
  std::string name = event["javaArguments"].text();
  name = name.substr(0, name.find(' '));
  name.erase(0, name.rfind('/') + 1);  // A jar's folder, or a module.
  if (name.empty()) name = kUnnamedJvm;
  const auto pid = static_cast<Pid>(event["pid"].number());
  // Only some of a JVM's chunks may have this event.
  if (const auto unnamed = known_.extract({Pid{}, kUnnamedJvm})) {
    Process& process = builder_.profile().processes[raw(unnamed.mapped())];
    process.pid = pid;
    process.name = builder_.text(name);
    known_[{pid, name}] = unnamed.mapped();
  }
  current_ = named(pid, name);

  // "OpenJDK 64-Bit Server VM (17.0.15+6) for linux-amd64 JRE ...", or only the version.
  static const RE2 release{R"((?:^|JRE \()(\d[\w.]*))"};
  JvmInfo jvm{.vm_name = builder_.text(event["jvmName"].text())};
  RE2::PartialMatch(builder_.text(event["jvmVersion"].text()), release, &jvm.version);
  const std::vector<std::string> words =
      absl::StrSplit(event["jvmArguments"].text(), ' ', absl::SkipEmpty());
  // The file has the options as one line, so a word that starts none is the rest of a value.
  for (const std::string& word : words) {
    builder_.hold(sizeof(word));
    if (word.starts_with('-')) jvm.flags.push_back(builder_.text(mask_secrets(word)));
  }
  builder_.profile().processes[raw(*current_)].jvm = std::move(jvm);
}

bool JfrProcesses::have_pids() const {
  return std::ranges::none_of(known_, [](const auto& each) { return each.first.first == Pid{}; });
}

ProcessId JfrConstantsReader::process(const JfrValue& thread) {
  const JfrValue pid = thread["processId"];
  if (!pid) return processes_.current();
  const std::string name = thread["processName"].text();
  return processes_.named(static_cast<Pid>(pid.number()), name.empty() ? "[unknown]" : name);
}

ThreadId JfrConstantsReader::thread(const JfrValue& value) {
  if (const auto found = threads_.find(value.identity()); found != threads_.end())
    return found->second;
  Thread thread{process(value), static_cast<Pid>(value["osThreadId"].number()),
                value["javaName"].text()};
  const auto java_id = static_cast<std::uint64_t>(value["javaThreadId"].number());
  if (value["virtual"].number() != 0 ||
      (writer_ == JfrWriter::kJvmbpf && thread.tid == Pid{} && java_id != 0)) {
    thread.virtual_id = writer_ == JfrWriter::kJvmbpf ? java_id & INT32_MAX : java_id;
    thread.tid = stand_in_tid(thread.virtual_id);
    if (thread.name.empty()) thread.name = kUnnamedVirtualThread;
  }
  if (thread.name.empty()) thread.name = value["osName"].text();
  if (thread.name.empty()) thread.name = "[unknown]";
  return threads_[value.identity()] = builder_.thread(thread);
}

JfrConstantsReader::KnownFrame JfrConstantsReader::read_frame(const JfrValue& value) {
  const JfrValue method = value["method"], owner_symbol = method["type"]["name"];
  const std::string owner = owner_symbol.text();
  std::string name = method["name"].text(), signature, file;
  Frame frame{
      .line = static_cast<std::uint32_t>(std::max<std::int64_t>(value["lineNumber"].number(), 0)),
      .kind = kind_of_jfr_frame(value["type"].text(), owner, writer_)};
  if (frame.kind == FrameKind::kInterpreted && !tells_interpreted) frame.kind = FrameKind::kC2;
  const bool lacks_constants = name.empty() && (owner.empty() || method["name"].is_missing());
  if (lacks_constants) {
    name = "[unknown]";
  } else if (is_java_frame(frame.kind)) {
    constexpr std::int64_t kNativeModifier = 0x100;
    // We write a name that has no class under one that is its kind.
    const bool has_no_class = writer_ == JfrWriter::kJvmbpf && owner == kind_name(frame.kind);
    if (!has_no_class) name = jfr_method_name(method);
    signature = method["descriptor"].text();
    // The format has no source files, so this is where Java would put the class.
    if (!has_no_class) file = owner.substr(owner.find_last_of("/.", owner.find('$')) + 1);
    if (!file.empty()) file = file.substr(0, file.find('$')) + ".java";
    if ((method["modifiers"].number() & kNativeModifier) != 0) frame.flags = kFrameNativeMethod;
  } else if (writer_ == JfrWriter::kAsyncProfiler) {
    if (owner.empty() && ends_async_profiler_walk(name)) {
      return {builder_.frame({.name = name, .flags = kFrameUnnamed}), name};
    }
    SpelledFrame spelled = spell_frame(name, FrameKind::kJvm);
    name = std::move(spelled.name);
    signature = std::move(spelled.signature);
    frame.module = owner;
  } else if (owner != kind_name(frame.kind)) {
    frame.module = owner;
  }
  frame.name = name;
  frame.signature = signature;
  frame.file = file;
  if (stands_for_a_name(name)) frame.flags |= kFrameUnnamed;
  return {builder_.frame(frame), "",
          lacks_constants || owner_symbol.is_missing() || method["type"].is_missing()};
}

JfrConstantsReader::Stack JfrConstantsReader::stack(const JfrValue& trace) {
  if (trace.is_missing()) return {builder_.stack({}), true};
  if (const auto found = stacks_.find(trace.identity()); found != stacks_.end())
    return found->second;
  std::vector<FrameId> frames;
  std::string reason;
  bool lacks_constants = false;
  trace["frames"].for_each([&](const JfrValue& value) {
    auto known = frames_.find(value.bytes());
    if (known == frames_.end()) known = frames_.emplace(value.bytes(), read_frame(value)).first;
    frames.push_back(known->second.id);
    reason = known->second.cut_reason;
    lacks_constants = lacks_constants || known->second.lacks_constants;
  });
  if (!reason.empty()) frames.pop_back();
  if (trace["truncated"].number() != 0 || frames.size() >= depth_limit) reason = "truncated";
  return stacks_[trace.identity()] = {builder_.stack(frames, reason), lacks_constants};
}

FrameId JfrConstantsReader::class_label(const JfrValue& type) {
  if (const auto found = classes_.find(type.identity()); found != classes_.end())
    return found->second;
  const std::string name = spell_java_class(type["name"].text());
  return classes_[type.identity()] = builder_.label(name.empty() ? "[unknown]" : name);
}

}  // namespace jvmbpf
