#include "jvm-agent/class_editions.h"

#include <algorithm>

#include "jvm-agent/jdk_changes.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

struct Edition {
  jweak klass;
  jint number;
  bool bytes_are_kept;  // By the JVM, because of us.
  bool outdated;        // Those bytes are.
};

Edition editions[4096];
std::size_t edition_count = 0;

// It goes up when the class or one of its superclasses is redefined or retransformed.
jint edition_number(JNIEnv* env, jobject klass) {
  jclass class_class = env->GetObjectClass(klass);
  jfieldID count = env->GetFieldID(class_class, "classRedefinedCount", "I");
  env->DeleteLocalRef(class_class);
  if (count != nullptr) return env->GetIntField(klass, count);
  env->ExceptionClear();
  return 0;
}

Edition* edition_of(JNIEnv* env, jclass klass) {
  for (Edition& edition : std::span{editions, edition_count}) {
    if (env->IsSameObject(edition.klass, klass) != JNI_FALSE) return &edition;
  }
  return nullptr;
}

// Subclasses' numbers are about to go up too, and that must hide no other tool's change.
void find_outdated_subclasses(JNIEnv* env, jclass klass) {
  for (Edition& edition : std::span{editions, edition_count}) {
    auto* held = static_cast<jclass>(env->NewLocalRef(edition.klass));
    if (held != nullptr && edition.bytes_are_kept && env->IsAssignableFrom(held, klass) != 0) {
      edition.outdated |= edition.number != edition_number(env, held);
    }
    env->DeleteLocalRef(held);
  }
}

}  // namespace

const char* note_edition(JNIEnv* env, jclass klass) {
  find_outdated_subclasses(env, klass);
  if (const Edition* known = edition_of(env, klass)) {
    return known->outdated ? kChangedByAnotherTool : nullptr;
  }
  jweak weak = edition_count < std::size(editions) ? env->NewWeakGlobalRef(klass) : nullptr;
  env->ExceptionClear();
  if (weak == nullptr) return "too many classes of this JVM have had probes";
  editions[edition_count++] = {weak, edition_number(env, klass), false, false};
  return nullptr;
}

bool confirm_edition(JNIEnv* env, jclass klass) {
  Edition* edition = edition_of(env, klass);
  if (edition == nullptr || edition->outdated || edition->number != edition_number(env, klass)) {
    return false;
  }
  edition->bytes_are_kept = vm.release < jdk::kRenewsClassBytes;
  return true;
}

void settle_editions(JNIEnv* env, std::span<const jclass> changed) {
  std::size_t kept = 0;
  for (Edition edition : std::span{editions, edition_count}) {
    auto* held = static_cast<jclass>(env->NewLocalRef(edition.klass));
    if (held != nullptr && edition.bytes_are_kept) {
      const auto is_above = [&](jclass klass) { return env->IsAssignableFrom(held, klass) != 0; };
      if (std::ranges::any_of(changed, is_above)) edition.number = edition_number(env, held);
      editions[kept++] = edition;
    } else {
      env->DeleteWeakGlobalRef(edition.klass);
    }
    env->DeleteLocalRef(held);
  }
  edition_count = kept;
}

bool may_rewrite_for_another_tool(JNIEnv* env, jclass klass) {
  if (vm.release >= jdk::kRenewsClassBytes) return true;
  if (Edition* edition = edition_of(env, klass)) edition->outdated |= edition->bytes_are_kept;
  return false;
}

}  // namespace jvmbpf::agent
