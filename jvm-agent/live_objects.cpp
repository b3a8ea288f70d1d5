// The `live` event: holds sampled objects weakly, and after each collection says which are left.
// It never asks for a collection, which would stop the program.
#include "jvm-agent/live_objects.h"

#include <algorithm>
#include <span>
#include <utility>

#include "jvm-agent/probe_call.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

struct Followed {
  jweak object;  // Null for a humongous one.
  HumongousObject humongous;
  std::uint32_t number;

  [[nodiscard]] bool is_empty() const { return object == nullptr && humongous.serial == 0; }
};

// The program's threads append, and only the agent's changes what is there. Nobody calls the JVM
// with the lock held, so no safepoint or debugger can stop its holder.
pthread_mutex_t followed_lock;
Followed followed[channel::kMaxFollowedObjects];
std::size_t followed_count = 0;
std::uint32_t next_number = 1;
std::atomic<bool> following;

// Garbage of our own. When one is gone, a collection has looked at all objects numbered below it.
// A concurrent collection takes only those made before it began, so there are some of each age.
Followed canaries[64];
std::size_t canary_count = 0;
std::uint32_t horizon = 0;
bool survivors_owed = false;

template <typename Work>
auto with_followed_lock(Work work) {
  ::pthread_mutex_lock(&followed_lock);
  const auto result = work();
  ::pthread_mutex_unlock(&followed_lock);
  return result;
}

void release(JNIEnv* env, Followed& entry) {
  if (entry.object != nullptr && env != nullptr) env->DeleteWeakGlobalRef(entry.object);
  entry = {};
}

bool was_collected(JNIEnv* env, const Followed& entry) {
  if (entry.humongous.serial != 0) return !is_still_there(entry.humongous);
  return entry.object != nullptr && env->IsSameObject(entry.object, nullptr) != JNI_FALSE;
}

template <typename Predicate>
void release_canaries(JNIEnv* env, Predicate goes) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < canary_count; ++i) {
    if (goes(i)) release(env, canaries[i]);
    if (!canaries[i].is_empty()) std::swap(canaries[kept++], canaries[i]);
  }
  canary_count = kept;
}

void add_canary(JNIEnv* env) {
  const std::uint32_t number = with_followed_lock([] { return next_number; });
  if (canary_count != 0 && canaries[canary_count - 1].number == number) return;
  if (canary_count == std::size(canaries))
    release_canaries(env, [](std::size_t index) { return index % 2 == 0; });
  if (jobject garbage = env->NewByteArray(0)) {
    if (jweak canary = env->NewWeakGlobalRef(garbage))
      canaries[canary_count++] = {canary, {}, number};
    env->DeleteLocalRef(garbage);
  }
  env->ExceptionClear();
}

// Returns how many are left below the horizon.
std::size_t drop_collected(JNIEnv* env) {
  for (Followed& entry : std::span{followed, with_followed_lock([] { return followed_count; })}) {
    if (was_collected(env, entry)) release(env, entry);
  }
  const Followed* end = with_followed_lock([] {
    const Followed* kept = std::remove_if(followed, followed + followed_count,
                                          [](const Followed& entry) { return entry.is_empty(); });
    followed_count = static_cast<std::size_t>(kept - followed);
    return kept;
  });
  return static_cast<std::size_t>(std::count_if(
      +std::as_const(followed), end, [](const Followed& entry) { return entry.number < horizon; }));
}

// True if a collection has ended since the last call.
bool advance_horizon(JNIEnv* env) {
  std::size_t passed = canary_count;
  while (passed != 0 && !was_collected(env, canaries[passed - 1])) --passed;
  if (passed == 0) return false;
  horizon = std::max(horizon, canaries[passed - 1].number);
  release_canaries(env, [&](std::size_t index) { return index < passed; });
  return true;
}

// A humongous object seems to be there while another is being made in its place, until that one
// is noted. So each list is published a round late, after a second look.
void publish_survivors(JNIEnv* env) {
  if (survivors_owed) {
    const std::size_t count = drop_collected(env);
    RecordWriter writer{channel::RecordType::kSurvivors, (1 + count) * sizeof(horizon)};
    if (!writer) return;
    writer.append(horizon);
    for (const Followed& entry : std::span{followed, count}) writer.append(entry.number);
  }
  const bool looked = std::exchange(survivors_owed, advance_horizon(env));
  if (survivors_owed && !looked) drop_collected(env);
}

void stop_following() {
  JNIEnv* env = current_env();
  const std::size_t count = with_followed_lock([] {
    following = false;
    return std::exchange(followed_count, 0);
  });
  for (Followed& entry : std::span{followed, count}) release(env, entry);
  release_canaries(env, [](std::size_t /*index*/) { return true; });
}

}  // namespace

bool follows_humongous_objects() { return following && least_humongous_size() != UINT64_MAX; }

void follow_object(JNIEnv* env, jobject object, HumongousObject humongous,
                   channel::ProbeCall& call) {
  if (!following || env->ExceptionCheck() != JNI_FALSE) return;
  Followed entry{humongous.serial == 0 ? env->NewWeakGlobalRef(object) : nullptr, humongous, 0};
  entry.number = with_followed_lock([&]() -> std::uint32_t {
    if (!following || entry.is_empty() || followed_count == std::size(followed)) return 0;
    followed[followed_count++] = {entry.object, humongous, next_number};
    return next_number++;
  });
  if (entry.number == 0) release(env, entry);
  call.id = entry.number;
  call.duration = humongous.serial == 0 ? reinterpret_cast<std::uintptr_t>(entry.object)
                                        : channel::kBeginsRegion | humongous.region;
}

constinit const Feature kLiveObjectsFeature{
    .needed_for = channel::kLiveObjects,
    .set_callbacks = nullptr,
    .start =
        [] {
          next_number = 1;
          horizon = 0;
          survivors_owed = false;
          following = inspect_g1();
          return following.load();
        },
    .catch_up =
        [](JNIEnv* env) {
          publish_survivors(env);
          add_canary(env);
        },
    .stop = stop_following,
};

}  // namespace jvmbpf::agent
