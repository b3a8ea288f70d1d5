#include "jvm-agent/spinning_waits.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "jvm-agent/java_locks.h"
#include "jvm-agent/probe.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/wait_table.h"
#include "jvm-agent/wait_watcher.h"

namespace jvmbpf::agent {
namespace {

using channel::ProbeKind;

constexpr std::int64_t kBeingFilled = -1;
constexpr std::int64_t kLeastPause = 100'000;
constexpr std::int64_t kMoreMayComeFor = 100'000'000;

// Its thread fills it in, and the watcher frees it.
struct Spinner {
  std::atomic<std::int64_t> start;  // Of the attempt. 0 in a free one.
  std::atomic<std::uintptr_t> thread;
  std::atomic<std::int64_t> reported_until;
  std::atomic<std::int64_t> woke;
  jweak node;  // A node holds all later ones of its lock, and a late one may never be freed.
  std::uint64_t attempts;  // That it stands for.
  std::int64_t last_seen;
};
// Enough for all that a flood's thinning lets through between two looks.
Spinner spinners[512];
Thinner spinner_thinner;
std::int64_t last_spinner_seen = 0;  // The watcher's.

void add_spinner(JNIEnv* env, jobject node, const Attempt& attempt) {
  const std::uint64_t attempts = spinner_thinner.weigh(1);
  if (attempts == 0) return;
  for (Spinner& spinner : spinners) {
    std::int64_t none = 0;
    if (!spinner.start.compare_exchange_strong(none, kBeingFilled)) continue;
    fire_probe({.kind = ProbeKind::kSpinBegin,
                .value = 1,
                .id = static_cast<std::uint64_t>(attempt.start)});
    spinner.thread = own_java_thread();
    spinner.reported_until = attempt.reported_until;
    spinner.woke = monotonic_time();
    spinner.node = env->NewWeakGlobalRef(node);
    spinner.attempts = attempts;
    spinner.last_seen = 0;
    spinner.start = spinner.node != nullptr ? attempt.start : 0;
    return look_quickly();
  }
}

void report_spin(const Spinner& spinner) {
  const std::int64_t certain = spinner.last_seen - spinner.woke;
  if (certain <= 0) return;
  // It ended between two looks. A short one is not made long by that.
  const std::int64_t time = monotonic_time();
  const std::int64_t end = spinner.last_seen + std::min((time - spinner.last_seen) / 2, certain);
  const std::int64_t start = std::max(spinner.start.load(), wait_table.header.started);
  if (end - start < static_cast<std::int64_t>(control().shortest_lock_wait.load())) return;
  const auto length =
      static_cast<std::uint64_t>(end - std::max(start, spinner.reported_until.load()));
  fire_probe({ProbeKind::kSpinEnd, length * spinner.attempts, length,
              static_cast<std::uint64_t>(spinner.start.load())});
}

void free_spinner(JNIEnv* env, Spinner& spinner) {
  env->DeleteWeakGlobalRef(spinner.node);
  spinner.start = 0;
}

}  // namespace

void start_spinning_waits() { spinner_thinner.start(1, channel::kLocksThinned); }

void tick_spinning_waits() { spinner_thinner.tick(); }

void begin_spinning(JNIEnv* env, jobject node, const Attempt& attempt, bool is_first_time) {
  if (is_first_time) return add_spinner(env, node, attempt);
  for (Spinner& spinner : spinners) {
    if (spinner.start != attempt.start || spinner.thread != own_java_thread()) continue;
    spinner.reported_until = attempt.reported_until;
    spinner.woke = monotonic_time();
    return;
  }
}

std::int64_t look_at_spinning_waits(JNIEnv* env) {
  const auto shortest = static_cast<std::int64_t>(control().shortest_lock_wait.load());
  std::int64_t next_look = std::numeric_limits<std::int64_t>::max();
  for (Spinner& spinner : spinners) {
    const std::int64_t start = spinner.start;
    if (start <= 0) continue;
    const std::int64_t time = last_spinner_seen = monotonic_time();
    jobject node = env->NewLocalRef(spinner.node);
    const bool still_waits = node != nullptr && is_in_stamped_queue(env, node);
    env->DeleteLocalRef(node);
    if (still_waits) {
      spinner.last_seen = time;
      // From just before it is long enough to count, its end is known to an eighth of its length.
      const std::int64_t pause = std::max((time - start) / 8, kLeastPause);
      next_look = std::min(next_look, std::max(start + shortest * 7 / 8, time + pause));
    } else {
      report_spin(spinner);
      free_spinner(env, spinner);
    }
  }
  const std::int64_t time = monotonic_time();
  if (time - last_spinner_seen > kMoreMayComeFor) return next_look;
  return std::min(next_look, time + std::max(shortest / 2, kLeastPause));
}

void drop_spinning_waits(JNIEnv* env) {
  for (Spinner& spinner : spinners) {
    if (spinner.start > 0) free_spinner(env, spinner);
  }
}

}  // namespace jvmbpf::agent
