// Publishes where generated code lies, and what is inlined where.
#include "jvm-agent/code.h"

#include <jvmti.h>
#include <jvmticmlr.h>

#include "jvm-agent/buffer.h"
#include "jvm-agent/jdk_changes.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

Backlog code_backlog;
Backlog stub_backlog;
std::atomic<bool> replay_abandoned;

// The JVM makes an id for each method in an event. They are counted by a bit for each hash.
constexpr std::uint32_t kMaxIdsOfNewCode = 4096;
std::atomic<std::uint64_t> ids_seen[1024];
std::atomic<std::uint32_t> ids_of_new_code;

void count_id(jmethodID method) {
  const std::uint64_t hash = reinterpret_cast<std::uint64_t>(method) * 0x9e37'79b9'7f4a'7c15 >> 48;
  const std::uint64_t bit = std::uint64_t{1} << hash % 64;
  if ((ids_seen[hash / 64].fetch_or(bit) & bit) == 0) ++ids_of_new_code;
}

void publish_code(channel::RecordType type, const void* address, jint size, jmethodID method,
                  const char* rest, std::size_t rest_size) {
  if (!replay_abandoned && !wait_for_room()) replay_abandoned = true;
  const std::uint32_t id = type == channel::RecordType::kCompiledCode ? compile_id_of(address) : 0;
  RecordWriter writer{type, sizeof(channel::Code) + rest_size};
  if (!writer) {
    ++control().lost_code;
    return;
  }
  writer.append(channel::Code{.address = reinterpret_cast<std::uint64_t>(address),
                              .method = reinterpret_cast<std::uint64_t>(method),
                              .time = monotonic_time(),
                              .size = static_cast<std::uint32_t>(size),
                              .compile_id = id});
  writer.append(rest, rest_size);
}

// JVMTI lists a scope's frames innermost first.
jint shared_outer_frames(const PCStackInfo& a, const PCStackInfo& b) {
  jint i = a.numstackframes;
  jint j = b.numstackframes;
  while (i > 0 && j > 0 && a.methods[i - 1] == b.methods[j - 1] && a.bcis[i - 1] == b.bcis[j - 1]) {
    --i;
    --j;
  }
  return a.numstackframes - i;
}

bool same_scope(const PCStackInfo& a, const PCStackInfo& b) {
  return a.numstackframes == b.numstackframes && shared_outer_frames(a, b) == a.numstackframes;
}

void append_scopes(Buffer& out, const jvmtiCompiledMethodLoadInlineRecord& table,
                   const void* code) {
  PCStackInfo previous{};
  for (jint i = 0; i < table.numpcs; ++i) {
    const PCStackInfo& scope = table.pcinfo[i];
    if (i + 1 < table.numpcs && same_scope(scope, table.pcinfo[i + 1])) continue;
    const jint kept = shared_outer_frames(scope, previous);
    const auto offset = static_cast<const char*>(scope.pc) - static_cast<const char*>(code);
    out.append(channel::ScopeChange{static_cast<std::uint32_t>(offset),
                                    static_cast<std::uint16_t>(kept),
                                    static_cast<std::uint16_t>(scope.numstackframes - kept)});
    for (jint frame = scope.numstackframes - kept - 1; frame >= 0; --frame) {
      count_id(scope.methods[frame]);
      out.append(pack_frame(scope.methods[frame], scope.bcis[frame]));
    }
    previous = scope;
  }
}

void JNICALL on_method_compiled(jvmtiEnv* /*jvmti*/, jmethodID method, jint size, const void* code,
                                jint /*map_length*/, const jvmtiAddrLocationMap* /*map*/,
                                const void* compile_info) {
  count_id(method);
  Buffer scopes;
  for (const auto* info = static_cast<const jvmtiCompiledMethodLoadRecordHeader*>(compile_info);
       info != nullptr; info = info->next) {
    if (info->kind != JVMTI_CMLR_INLINE_INFO) continue;
    append_scopes(scopes, *reinterpret_cast<const jvmtiCompiledMethodLoadInlineRecord*>(info),
                  code);
  }
  const bool fits = sizeof(channel::Code) + scopes.size() <= channel::kMaxRecordSize;
  publish_code(channel::RecordType::kCompiledCode, code, size, method, scopes.data(),
               fits && scopes.whole() ? scopes.size() : 0);
}

void JNICALL on_method_unloaded(jvmtiEnv* /*jvmti*/, jmethodID method, const void* code) {
  publish_code(channel::RecordType::kCodeUnloaded, code, 0, method, nullptr, 0);
}

void JNICALL on_stub_generated(jvmtiEnv* /*jvmti*/, const char* name, const void* code, jint size) {
  constexpr std::size_t kMaxName = 256;
  publish_code(channel::RecordType::kStub, code, size, nullptr, name, ::strnlen(name, kMaxName));
}

void replay(Backlog& backlog, jvmtiEvent event) {
  if (!backlog.due(control().lost_code)) return;
  replay_abandoned = false;
  vm.jvmti->GenerateEvents(event);
}

void stop_compiled_code() {
  set_event(JVMTI_EVENT_COMPILED_METHOD_LOAD, false);
  set_event(JVMTI_EVENT_COMPILED_METHOD_UNLOAD, false);
}

bool start_compiled_code() {
  if (!may_post_compiled_code()) return false;
  code_backlog.reset();
  for (auto& bits : ids_seen) bits = 0;
  ids_of_new_code = 0;
  return set_event(JVMTI_EVENT_COMPILED_METHOD_UNLOAD, true) &&
         set_event(JVMTI_EVENT_COMPILED_METHOD_LOAD, true);
}

void catch_up_compiled_code(JNIEnv* /*env*/) {
  const std::uint32_t granted = control().granted & (channel::kCompiledCode | channel::kNewCode);
  if (granted == 0) return;
  const bool wants_all = granted != channel::kNewCode;
  if (!may_post_compiled_code() || (!wants_all && ids_of_new_code >= kMaxIdsOfNewCode)) {
    stop_compiled_code();
    control().granted &= ~granted;
    ++control().lost_code;
  } else if (wants_all) {
    replay(code_backlog, JVMTI_EVENT_COMPILED_METHOD_LOAD);
  }
}

bool start_stubs() {
  // JDK-8212155: turning this on while a thread makes a dispatch stub aborts the JVM. Only some
  // updates of 8 and 11 have the fix.
  if (vm.release < jdk::kSafeStubEvents) return false;
  stub_backlog.reset();
  return set_event(JVMTI_EVENT_DYNAMIC_CODE_GENERATED, true);
}

}  // namespace

bool may_post_compiled_code() {
  if (vm.release == 8 && vm.update < jdk::kSafeCodeEventsInJdk8) return false;
  return (control().conditions & channel::kMethodIdsCapped) == 0;
}

// While this is on, the JIT also keeps debug information between safepoints.
constinit const Feature kCompiledCodeFeature{
    .needed_for = channel::kCompiledCode | channel::kNewCode,
    .set_callbacks =
        [](jvmtiEventCallbacks& callbacks) {
          callbacks.CompiledMethodLoad = on_method_compiled;
          callbacks.CompiledMethodUnload = on_method_unloaded;
        },
    .start = start_compiled_code,
    .catch_up = catch_up_compiled_code,
    .stop = stop_compiled_code,
};

constinit const Feature kStubsFeature{
    .needed_for = channel::kStubs,
    .set_callbacks =
        [](jvmtiEventCallbacks& callbacks) { callbacks.DynamicCodeGenerated = on_stub_generated; },
    .start = start_stubs,
    .catch_up = [](JNIEnv*) { replay(stub_backlog, JVMTI_EVENT_DYNAMIC_CODE_GENERATED); },
    .stop = [] { set_event(JVMTI_EVENT_DYNAMIC_CODE_GENERATED, false); },
};

}  // namespace jvmbpf::agent
