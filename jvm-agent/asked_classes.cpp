// Names the methods of a few classes: those that the recorder's walks have seen, which is enough
// for an audit. It costs the threads that load classes nothing.
#include <algorithm>
#include <cstring>

#include "jvm-agent/class_records.h"
#include "jvm-agent/pacer.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"

namespace jvmbpf::agent {
namespace {

constexpr std::uint32_t kMaxAuditIds = 8192;
constexpr std::int64_t kFirstSearchGap = 200'000'000;

Pacer search_pacer;
std::uint32_t classes_searched_for = 0;
std::uint32_t audit_ids = 0;
std::int64_t next_search = 0;
std::int64_t search_gap = 0;

bool is_among(jclass klass, std::span<const std::uint32_t> sorted_hashes) {
  JvmtiMemory<char> signature;
  if (vm.jvmti->GetClassSignature(klass, signature.out(), nullptr) != JVMTI_ERROR_NONE ||
      signature.get()[0] != 'L') {
    return false;
  }
  const std::string_view name{signature.get() + 1, std::strlen(signature.get()) - 2};
  return std::ranges::binary_search(sorted_hashes, channel::hash_of_class_name(name));
}

void search_classes(JNIEnv* env, std::span<const std::uint32_t> sorted_hashes) {
  // An id is dear in a JDK 8 that has very many already.
  const std::int64_t deadline = monotonic_time() + 500'000'000;
  for (const LoadedClasses loaded{env}; jclass klass : loaded.all()) {
    if (!is_among(klass, sorted_hashes)) continue;
    audit_ids += publish_class(klass);
    if (audit_ids >= kMaxAuditIds || monotonic_time() > deadline) break;
  }
}

// JVMTI finds a class only by listing them all, so searches become ever rarer.
void publish_asked_classes(JNIEnv* env) {
  const std::uint32_t asked =
      std::min(control().asked_class_count.load(), channel::kMaxAskedClasses);
  if (asked <= classes_searched_for || audit_ids >= kMaxAuditIds ||
      monotonic_time() < next_search || !search_pacer.has_time()) {
    return;
  }
  std::uint32_t hashes[channel::kMaxAskedClasses];
  const std::span fresh{hashes, asked - classes_searched_for};
  for (std::uint32_t& hash : fresh) hash = control().asked_classes[classes_searched_for++];
  std::ranges::sort(fresh);
  search_pacer.run(100, [&] { search_classes(env, fresh); });
  next_search = monotonic_time() + search_gap;
  search_gap *= 2;
}

// Most stacks begin in Thread, so even a walk that gets every name wrong is found out.
bool start_asked_classes() {
  classes_searched_for = 0;
  audit_ids = 0;
  next_search = 0;
  search_gap = kFirstSearchGap;
  JNIEnv* env = current_env();
  if (jclass thread = env->FindClass("java/lang/Thread")) {
    publish_class(thread);
    env->DeleteLocalRef(thread);
  }
  env->ExceptionClear();
  return true;
}

}  // namespace

constinit const Feature kAskedClassesFeature{
    .needed_for = channel::kAudits,
    .set_callbacks = nullptr,
    .start = start_asked_classes,
    .catch_up = publish_asked_classes,
    .stop = nullptr,
};

}  // namespace jvmbpf::agent
