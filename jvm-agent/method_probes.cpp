// The `java:` event and `trace`: makes the table, and serves the request that the recorder puts
// there.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "jvm-agent/jdk_changes.h"
#include "jvm-agent/method_java.h"
#include "jvm-agent/method_sites.h"
#include "jvm-agent/own_names.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/session.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr int kCostMeasurements =
    30;  // One at each tick, so the JIT has time to compile the probe.

enum class Probing : std::uint8_t { kNotAsked, kOn, kRefused };

int table_fd = -1;
std::uint32_t last_generation = 0;
Probing probing_state = Probing::kNotAsked;
int cost_measurements = 0;

bool make_probe_table() {
  table_fd = create_shared_memory(method_table::kName, method_table::kSize);
  if (table_fd < 0) return false;
  void* memory = ::mmap(probe_table, method_table::kSize, PROT_READ | PROT_WRITE,
                        MAP_SHARED | (probe_table != nullptr ? MAP_FIXED : 0), table_fd, 0);
  if (memory == MAP_FAILED) return false;
  ::madvise(memory, method_table::kSize, MADV_DONTFORK);
  ::madvise(memory, method_table::kSize, MADV_DONTDUMP);
  probe_table = static_cast<method_table::Header*>(memory);
  probe_table->min[method_table::kMaxMethods] = INT64_MAX;
  last_generation = last_generation % 0x7fffff + 1;
  probe_table->generation = last_generation;
  probing_state = Probing::kNotAsked;
  cost_measurements = 0;
  return true;
}

Probing begin_probing(JNIEnv* env) {
  if (vm.release < jdk::kRetransformKeepsCode && probe_table->may_deoptimise == 0) {
    probe_table->conditions |= method_table::kWouldDeoptimise;
    return Probing::kRefused;
  }
  if (!install_probe_classes(env)) {
    take_exception(env, probe_table->problem);
  } else if (watch_probed_classes()) {
    return Probing::kOn;
  } else {
    std::snprintf(probe_table->problem, sizeof(probe_table->problem),
                  "it can't retransform classes");
  }
  probe_table->conditions |= method_table::kBroken;
  return Probing::kRefused;
}

void serve_probe_request(JNIEnv* env) {
  if (probe_table->pattern_count == 0 || probe_table->generation == 0) return;
  if (env->PushLocalFrame(4 * method_table::kSlots) != JNI_OK) return env->ExceptionClear();
  if (probing_state == Probing::kNotAsked) probing_state = begin_probing(env);
  if (probing_state == Probing::kOn) {
    probe_new_classes(env);
    if (cost_measurements < kCostMeasurements) {
      ++cost_measurements;
      measure_probe_cost(env);
    }
    probe_table->conditions |= method_table::kSearched;
  }
  env->PopLocalFrame(nullptr);
}

void stop_probing() {
  if (probe_table != nullptr) probe_table->generation = 0;
  JNIEnv* env = current_env();  // Its local references go when the thread detaches, after this.
  if (probing_state == Probing::kOn && env != nullptr) {
    if (env->EnsureLocalCapacity(method_table::kSlots) != JNI_OK) env->ExceptionClear();
    remove_all_probes(env);
  }
  probing_state = Probing::kNotAsked;
  if (probe_table != nullptr) ::madvise(probe_table, method_table::kSize, MADV_REMOVE);
  if (table_fd >= 0) ::close(table_fd);
  table_fd = -1;
}

}  // namespace

constinit const Feature kMethodsFeature{
    .needed_for = channel::kMethods,
    .set_callbacks = nullptr,
    .start = make_probe_table,
    .catch_up = serve_probe_request,
    .stop = stop_probing,
};

}  // namespace jvmbpf::agent
