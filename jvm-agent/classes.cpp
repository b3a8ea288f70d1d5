// Names every method, for stacks that come from AsyncGetCallTrace.
//
// JDK 8 searches all of a loader's ids to add one, and holds a lock that class loading needs
// (JDK-8185348). So there the work is paced, and classes wait for their turn.
#include "jvm-agent/classes.h"

#include "jvm-agent/class_records.h"
#include "jvm-agent/pacer.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/waiting_classes.h"

namespace jvmbpf::agent {
namespace {

// The JVM never frees an id, so those of classes seen being prepared count for the JVM's whole
// life.
std::atomic<std::uint32_t> ids_of_new_classes;
std::atomic<std::uint32_t> ids_of_old_classes;
Backlog class_backlog;

Pacer naming_pacer;
std::atomic<std::int64_t> last_class_prepared;

WaitingClasses waiting_classes;

bool may_make_ids(std::uint32_t made) {
  if (made < channel::kMaxMethodIds) return true;
  control().conditions |= channel::kMethodIdsCapped;
  return false;
}

bool must_wait() { return vm.release == 8 && !naming_pacer.has_time(); }

std::uint32_t publish_at_pace(jclass klass) {
  if (vm.release != 8) return publish_class(klass);
  const bool program_is_loading = monotonic_time() - last_class_prepared < 200'000'000;
  std::uint32_t ids = 0;
  naming_pacer.run(program_is_loading ? 12 : 3, [&] { ids = publish_class(klass); });
  return ids;
}

void JNICALL on_class_prepare(jvmtiEnv* /*jvmti*/, JNIEnv* env, jthread /*thread*/, jclass klass) {
  last_class_prepared = monotonic_time();
  if (!may_make_ids(ids_of_old_classes + ids_of_new_classes + waiting_classes.count())) return;
  if (must_wait()) {
    control().conditions |= channel::kNamesDelayed;
    waiting_classes.add(env, klass);
  } else {
    ids_of_new_classes += publish_at_pace(klass);
  }
}

std::uint32_t publish_waiting_class(JNIEnv* env) {
  jweak weak = waiting_classes.take();
  jobject klass = env->NewLocalRef(weak);
  env->DeleteWeakGlobalRef(weak);
  if (klass == nullptr) return 0;
  const std::uint32_t ids = publish_at_pace(static_cast<jclass>(klass));
  env->DeleteLocalRef(klass);
  return ids;
}

// Each JVMTI call is short, and a safepoint can come between any two.
void publish_loaded_classes(JNIEnv* env) {
  std::uint32_t ids = 0;
  for (const LoadedClasses loaded{env}; jclass klass : loaded.all()) {
    if (!may_make_ids(ids)) break;
    if (!wait_for_room()) {
      ++control().lost_classes;
      break;
    }
    if (must_wait()) {
      waiting_classes.add(env, klass);
    } else {
      ids += publish_at_pace(klass);
    }
  }
  // The recorder takes no stacks from the agent until these have their names.
  for (std::size_t left = control().state == channel::State::kStarting ? waiting_classes.count()
                                                                       : 0;
       left > 0 && may_make_ids(ids) && still_wanted();) {
    if (must_wait() || !wait_for_room()) {
      sleep_milliseconds(10);
    } else {
      ids += publish_waiting_class(env);
      --left;
    }
  }
  if (ids_of_old_classes == 0) ids_of_old_classes = ids;
}

void catch_up_classes(JNIEnv* env) {
  if (class_backlog.due(control().lost_classes)) publish_loaded_classes(env);
  while (waiting_classes.count() != 0 && !must_wait() &&
         may_make_ids(ids_of_old_classes + ids_of_new_classes) && wait_for_room()) {
    ids_of_new_classes += publish_waiting_class(env);
  }
}

}  // namespace

void publish_changed_class(jclass klass) {
  if ((control().granted & kClassesFeature.needed_for) != 0) publish_class(klass);
}

constinit const Feature kClassesFeature{
    .needed_for = channel::kAnswers | channel::kCompiledCode,
    .set_callbacks =
        [](jvmtiEventCallbacks& callbacks) { callbacks.ClassPrepare = on_class_prepare; },
    .start =
        [] {
          class_backlog.reset();
          waiting_classes.open();
          return set_event(JVMTI_EVENT_CLASS_PREPARE, true);
        },
    .catch_up = catch_up_classes,
    .stop =
        [] {
          set_event(JVMTI_EVENT_CLASS_PREPARE, false);
          waiting_classes.close(current_env());
        },
};

}  // namespace jvmbpf::agent
