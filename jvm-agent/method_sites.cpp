#include "jvm-agent/method_sites.h"

#include <jvmticmlr.h>

#include <cstdio>
#include <cstring>

#include "jvm-agent/class_editions.h"
#include "jvm-agent/classes.h"
#include "jvm-agent/code.h"
#include "jvm-agent/method_search.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

using method_table::kMaxMethods;
using method_table::MethodState;

struct ProbeSite {
  jweak klass;
  jmethodID method;  // Used only while the class is held.
};

// Of its own, since the right to retransform must be had before the class file hook is first used.
jvmtiEnv* probing = nullptr;
ProbeSite probe_sites[kMaxMethods];  // By slot. Those of one class are neighbours.
std::atomic<std::uint32_t> site_count;
// Another agent can retransform a class at any time, which calls our hook on its thread.
pthread_mutex_t sites_lock = PTHREAD_MUTEX_INITIALIZER;
std::atomic<bool> classes_have_come;
bool was_overtaken = false;  // Our retransformation, by another tool's redefinition.

// The slots of the class whose first slot that is end here.
std::uint32_t end_of_class(std::uint32_t first) {
  std::uint32_t end = first;
  while (end < site_count && probe_sites[end].klass == probe_sites[first].klass) ++end;
  return end;
}

std::uint32_t first_slot_of(JNIEnv* env, jclass klass) {
  std::uint32_t slot = 0;
  while (slot < site_count && env->IsSameObject(probe_sites[slot].klass, klass) == JNI_FALSE)
    ++slot;
  return slot;
}

void fail_class(std::uint32_t first, const char* problem) {
  for (std::uint32_t slot = first; slot < end_of_class(first); ++slot) {
    method_table::Method& method = probe_table->methods[slot];
    std::snprintf(method.problem, sizeof(method.problem), "%s", problem);
    method.state = MethodState::kFailed;
  }
}

void fail_class_by_exception(JNIEnv* env, std::uint32_t first, const char* what) {
  MethodText exception;
  take_exception(env, exception);
  MethodText problem;
  std::snprintf(problem, sizeof(problem), "%s: %.400s", what, exception);
  fail_class(first, problem);
}

jbyteArray rewrite_probed_class(JNIEnv* env, jclass klass, std::span<const unsigned char> bytes) {
  const std::uint32_t first = first_slot_of(env, klass);
  if (first >= site_count || probe_table->methods[first].state == MethodState::kFailed)
    return nullptr;
  jmethodID methods[kMaxMethods];
  std::uint32_t slots[kMaxMethods];
  std::size_t count = 0;
  for (std::uint32_t slot = first; slot < end_of_class(first); ++slot, ++count) {
    methods[count] = probe_sites[slot].method;
    slots[count] = slot;
  }
  jbyteArray rewritten = rewrite_class(env, bytes, {methods, count}, {slots, count});
  if (rewritten == nullptr) fail_class_by_exception(env, first, "its class can't be rewritten");
  return rewritten;
}

void JNICALL on_class_file(jvmtiEnv* jvmti, JNIEnv* env, jclass redefined, jobject /*loader*/,
                           const char* /*name*/, jobject /*domain*/, jint size,
                           const unsigned char* bytes, jint* new_size, unsigned char** new_bytes) {
  if (redefined == nullptr) return;
  ::pthread_mutex_lock(&sites_lock);
  const bool is_ours = on_agent_thread();
  const bool may_rewrite =
      is_ours ? confirm_edition(env, redefined) : may_rewrite_for_another_tool(env, redefined);
  jbyteArray rewritten =
      may_rewrite ? rewrite_probed_class(env, redefined, {bytes, static_cast<std::size_t>(size)})
                  : nullptr;
  if (!may_rewrite && !is_ours) fail_class(first_slot_of(env, redefined), kChangedByAnotherTool);
  ::pthread_mutex_unlock(&sites_lock);
  if (!may_rewrite && is_ours) {
    was_overtaken = true;
    rewritten = env->NewByteArray(1);  // Only a bad class file can stop a retransformation.
  }
  if (rewritten == nullptr) return;
  const jint length = env->GetArrayLength(rewritten);
  if (jvmti->Allocate(length, new_bytes) != JVMTI_ERROR_NONE) return;
  env->GetByteArrayRegion(rewritten, 0, length, reinterpret_cast<jbyte*>(*new_bytes));
  *new_size = length;
}

void JNICALL on_class_linked(jvmtiEnv* /*jvmti*/, JNIEnv* /*env*/, jthread /*thread*/,
                             jclass klass) {
  if ((probe_table->conditions & method_table::kTooManyMethods) != 0) return;
  for_each_match(
      klass, [](const MatchedMethod&, void*) { classes_have_come = true; }, nullptr);
}

void mark_compiled(jmethodID compiled) {
  for (std::uint32_t slot = 0; slot < site_count; ++slot) {
    method_table::Method& method = probe_table->methods[slot];
    if (probe_sites[slot].method == compiled && method.state == MethodState::kProbed)
      method.compiled = 1;
  }
}

// A method may only ever be compiled as a part of its callers.
void JNICALL on_code_compiled(jvmtiEnv* /*jvmti*/, jmethodID method, jint /*size*/,
                              const void* code, jint /*map_length*/,
                              const jvmtiAddrLocationMap* /*map*/, const void* info) {
  const int level = compile_level_of(code);
  if (level == 2 || level == 3) return;  // These only gather a profile for the next compilation.
  mark_compiled(method);
  for (const auto* record = static_cast<const jvmtiCompiledMethodLoadRecordHeader*>(info);
       record != nullptr; record = record->next) {
    if (record->kind != JVMTI_CMLR_INLINE_INFO) continue;
    const auto& table = *reinterpret_cast<const jvmtiCompiledMethodLoadInlineRecord*>(record);
    for (const PCStackInfo& scope :
         std::span{table.pcinfo, static_cast<std::size_t>(table.numpcs)}) {
      for (jint frame = 0; frame < scope.numstackframes - 1; ++frame)
        mark_compiled(scope.methods[frame]);
    }
  }
}

void set_probing_events(bool on) {
  const jvmtiEventMode mode = on ? JVMTI_ENABLE : JVMTI_DISABLE;
  probing->SetEventNotificationMode(mode, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, nullptr);
  probing->SetEventNotificationMode(mode, JVMTI_EVENT_CLASS_PREPARE, nullptr);
  if (on && !may_post_compiled_code()) {
    probe_table->conditions |= method_table::kCompilationsUnseen;
  } else {
    probing->SetEventNotificationMode(mode, JVMTI_EVENT_COMPILED_METHOD_LOAD, nullptr);
  }
}

bool add_name(const char* text, std::uint32_t& offset) {
  const std::size_t size = std::strlen(text) + 1;
  offset = probe_table->names_size;
  if (offset + size > method_table::kNameBytes) return false;
  std::memcpy(probe_table->names + offset, text, size);
  probe_table->names_size = static_cast<std::uint32_t>(offset + size);
  return true;
}

void add_site(const MatchedMethod& match, void* weak_class) {
  const std::uint32_t slot = site_count;
  if (slot == kMaxMethods || !add_name(match.name, probe_table->methods[slot].name) ||
      !add_name(match.descriptor, probe_table->methods[slot].descriptor)) {
    probe_table->conditions |= method_table::kTooManyMethods;
    return;
  }
  method_table::Method& method = probe_table->methods[slot];
  method.patterns = match.patterns;
  probe_table->min[slot] = INT64_MAX;
  for (std::uint32_t i = 0; i < method_table::kMaxPatterns; ++i) {
    const std::int64_t min = probe_table->patterns[i].min;
    if ((match.patterns >> i & 1) != 0 && min < probe_table->min[slot])
      probe_table->min[slot] = min;
  }
  probe_sites[slot] = {static_cast<jweak>(weak_class), match.id};
  probe_table->method_count = site_count = slot + 1;
}

// True if the class is new, has matching methods, and may take probes.
bool adopt_class(JNIEnv* env, jclass klass) {
  bool matches = false;
  for_each_match(
      klass, [](const MatchedMethod&, void* out) { *static_cast<bool*>(out) = true; }, &matches);
  const std::uint32_t first = site_count;
  if (!matches || first_slot_of(env, klass) < first) return false;
  jobject loader = nullptr;
  vm.jvmti->GetClassLoader(klass, &loader);
  jweak weak = env->NewWeakGlobalRef(klass);
  if (weak == nullptr) return env->ExceptionClear(), false;
  ::pthread_mutex_lock(&sites_lock);
  for_each_match(klass, add_site, weak);
  ::pthread_mutex_unlock(&sites_lock);
  if (site_count == first) return env->DeleteWeakGlobalRef(weak), false;
  if (loader_sees_probe(env, loader)) return true;
  fail_class_by_exception(env, first, "its class loader hides the probe");
  return false;
}

// Leaves out the classes that must stay as they are.
jvmtiError retransform_once(JNIEnv* env, std::span<const jclass> classes) {
  jclass allowed[kMaxMethods];
  std::size_t count = 0;
  ::pthread_mutex_lock(&sites_lock);
  for (jclass klass : classes) {
    if (const char* problem = note_edition(env, klass)) {
      fail_class(first_slot_of(env, klass), problem);
    } else {
      allowed[count++] = klass;
    }
  }
  ::pthread_mutex_unlock(&sites_lock);
  was_overtaken = false;
  const jvmtiError error = count == 0
                               ? JVMTI_ERROR_NONE
                               : probing->RetransformClasses(static_cast<jint>(count), allowed);
  env->ExceptionClear();
  ::pthread_mutex_lock(&sites_lock);
  settle_editions(env, {allowed, error == JVMTI_ERROR_NONE ? count : 0});
  ::pthread_mutex_unlock(&sites_lock);
  return error;
}

// All at once takes one safepoint. If one class is refused none changes, so then each goes alone.
void retransform(JNIEnv* env, std::span<const jclass> classes) {
  constexpr int kAttempts = 5;
  if (classes.empty()) return;
  jvmtiError error = retransform_once(env, classes);
  for (int attempt = 1; was_overtaken && attempt < kAttempts; ++attempt) {
    error = retransform_once(env, classes);
  }
  if (error == JVMTI_ERROR_NONE) return;
  if (classes.size() > 1) {
    for (const jclass& klass : classes) retransform(env, {&klass, 1});
    return;
  }
  JvmtiMemory<char> name;
  probing->GetErrorName(error, name.out());
  MethodText problem;
  std::snprintf(problem, sizeof(problem), "the JVM refused its class: %s",
                name.get() != nullptr ? name.get() : "");
  fail_class(first_slot_of(env, classes.front()), problem);
}

}  // namespace

bool watch_probed_classes() {
  if (probing == nullptr &&
      vm.java->GetEnv(reinterpret_cast<void**>(&probing), JVMTI_VERSION_1_1) != JNI_OK) {
    return false;
  }
  jvmtiCapabilities capabilities{};
  capabilities.can_retransform_classes = 1;
  capabilities.can_generate_compiled_method_load_events = 1;
  jvmtiEventCallbacks callbacks{};
  callbacks.ClassFileLoadHook = on_class_file;
  callbacks.ClassPrepare = on_class_linked;
  callbacks.CompiledMethodLoad = on_code_compiled;
  if (probing->AddCapabilities(&capabilities) != JVMTI_ERROR_NONE ||
      probing->SetEventCallbacks(&callbacks, sizeof(callbacks)) != JVMTI_ERROR_NONE) {
    return false;
  }
  set_probing_events(true);
  classes_have_come = true;
  return true;
}

void probe_new_classes(JNIEnv* env) {
  if (!classes_have_come.exchange(false)) return;
  JvmtiMemory<jclass> loaded;
  jint count = 0;
  if (vm.jvmti->GetLoadedClasses(&count, loaded.out()) != JVMTI_ERROR_NONE) return;
  const std::uint32_t first = site_count;
  std::size_t adopted = 0;
  for (jclass klass : std::span{loaded.get(), static_cast<std::size_t>(count)}) {
    if (adopt_class(env, klass)) {
      loaded.get()[adopted++] = klass;
    } else {
      env->DeleteLocalRef(klass);
    }
  }
  retransform(env, {loaded.get(), adopted});
  for (jclass klass : std::span{loaded.get(), adopted}) publish_changed_class(klass);
  for (std::uint32_t slot = first; slot < site_count; ++slot) {
    auto found = MethodState::kFound;
    probe_table->methods[slot].state.compare_exchange_strong(found, MethodState::kProbed);
  }
}

// With no sites the hook adds nothing, so the JVM goes back to the bytes that it kept.
void remove_all_probes(JNIEnv* env) {
  jclass classes[kMaxMethods];
  std::size_t count = 0;
  ::pthread_mutex_lock(&sites_lock);
  for (std::uint32_t slot = 0; slot < site_count; slot = end_of_class(slot)) {
    if (jobject klass = env->NewLocalRef(probe_sites[slot].klass))
      classes[count++] = static_cast<jclass>(klass);
    env->DeleteWeakGlobalRef(probe_sites[slot].klass);
  }
  site_count = 0;
  ::pthread_mutex_unlock(&sites_lock);
  retransform(env, {classes, count});
  set_probing_events(false);
}

}  // namespace jvmbpf::agent
