#include "jvm-agent/session.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "jvm-agent/other_agents.h"
#include "jvm-agent/probe.h"
#include "jvm-agent/ring.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

using channel::State;

// Names come before the code and the answers that refer to them.
constexpr const Feature* kFeatures[] = {
    &kMethodsFeature,     &kAllocationsFeature,  &kClassesFeature, &kAskedClassesFeature,
    &kStubsFeature,       &kCompiledCodeFeature, &kAnswersFeature, &kLiveObjectsFeature,
    &kHeapSamplesFeature, &kVariedTlabsFeature,  &kLocksFeature,   &kExceptionsFeature,
    &kSpansFeature,       &kTimersFeature,       &kPauseFeature};
constexpr timespec kTick{.tv_sec = 0, .tv_nsec = 100'000'000};
constexpr std::size_t kThreadStackSize = 512 << 10;  // musl's default is too small for a JVM.

pthread_t agent_thread;
std::uint32_t current_request = 0;

void wait_for_request(const timespec* timeout) {
  ::syscall(SYS_futex, &control().request, FUTEX_WAIT, current_request, timeout, nullptr, 0);
}

bool prepare_jvmti() {
  jvmtiCapabilities capabilities{};
  capabilities.can_get_source_file_name = 1;
  capabilities.can_get_line_numbers = 1;
  capabilities.can_generate_compiled_method_load_events = 1;
  jvmtiEventCallbacks callbacks{};
  for (const Feature* feature : kFeatures) {
    if (feature->set_callbacks != nullptr) feature->set_callbacks(callbacks);
  }
  return vm.jvmti->AddCapabilities(&capabilities) == JVMTI_ERROR_NONE &&
         vm.jvmti->SetEventCallbacks(&callbacks, sizeof(callbacks)) == JVMTI_ERROR_NONE;
}

// Returns the bits that are granted.
std::uint32_t start_features(std::uint32_t wanted) {
  control().state = State::kStarting;
  std::uint32_t granted = 0;
  std::uint32_t refused = 0;
  for (const Feature* feature : kFeatures) {
    const std::uint32_t bits = feature->needed_for & wanted & ~refused;
    if (bits != 0) (feature->start() ? granted : refused) |= bits;
  }
  control().granted |= granted & ~refused;
  return granted & ~refused;
}

void run_features(JNIEnv* env) {
  std::uint32_t wanted = 0;
  std::uint32_t granted = 0;
  while (still_wanted()) {
    if (const std::uint32_t added = control().wanted & ~wanted) {
      wanted |= added;
      granted |= start_features(added);
    }
    for (const Feature* feature : kFeatures) {
      if ((feature->needed_for & granted) != 0 && feature->catch_up != nullptr) {
        feature->catch_up(env);
      }
    }
    control().state = State::kOn;
    ++control().rounds;
    free_read_part_of_ring();
    wait_for_request(&kTick);
  }
  for (const Feature* feature : kFeatures) {
    if ((feature->needed_for & wanted) != 0 && feature->stop != nullptr) feature->stop();
  }
}

// The thread is a Java thread only while it serves, so an idle agent is in no thread dump.
bool serve() {
  JavaVMAttachArgs arguments{JNI_VERSION_1_6, const_cast<char*>(channel::kName), nullptr};
  JNIEnv* env = nullptr;
  if (vm.java->AttachCurrentThreadAsDaemon(reinterpret_cast<void**>(&env), &arguments) != JNI_OK) {
    return false;
  }
  inspect_vm(env);
  const bool prepared = prepare_jvmti();
  if (prepared) run_features(env);
  vm.java->DetachCurrentThread();
  return prepared;
}

// One whose recorder has just gone takes a moment to put everything back.
bool await_other_agents() {
  const std::int64_t deadline = monotonic_time() + 3'000'000'000;
  while ((other_agents = find_other_agents()).serving) {
    if (monotonic_time() > deadline || !still_wanted()) return false;
    sleep_milliseconds(50);
  }
  return true;
}

void accept_request() {
  control().granted = 0;
  control().conditions &= channel::kSignalShared;  // That stays true, and other agents ask.
  control().lost_answers = 0;
  control().lost_classes = 0;
  control().lost_code = 0;
  control().event_probe = reinterpret_cast<std::uintptr_t>(&fire_probe);
  control().state = State::kStarting;
  open_ring();
  control().accepted = current_request;
}

void* run_agent_thread(void* /*unused*/) {
  agent_thread = ::pthread_self();
  ::prctl(PR_SET_NAME, channel::kName);
  for (;;) {
    while (control().request == current_request) wait_for_request(nullptr);
    current_request = control().request;
    if (control().wanted == 0 || !recorder_is_alive()) continue;
    if (!await_other_agents()) {
      control().state = State::kBusy;
      control().accepted = current_request;
      continue;
    }
    accept_request();
    const bool served = serve();
    close_ring();
    control().state = served ? State::kOff : State::kFailed;
  }
}

}  // namespace

void start_agent_thread() {
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kThreadStackSize);
  ::pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  ::pthread_create(&thread, &attributes, run_agent_thread, nullptr);
  ::pthread_attr_destroy(&attributes);
}

bool on_agent_thread() { return ::pthread_self() == agent_thread; }

bool still_wanted() { return control().request == current_request && recorder_is_alive(); }

bool wait_for_room() {
  if (!on_agent_thread()) return true;
  // A stopped recorder must not keep classes and code from being unloaded for long.
  constexpr int kMaxWaits = 1000;
  for (int waits = 0; waits < kMaxWaits && control().request == current_request; ++waits) {
    free_read_part_of_ring();
    if (ring_bytes_used() < channel::kRingSize / 2) return true;
    if (!recorder_is_alive()) break;
    sleep_milliseconds(5);
  }
  return false;
}

bool Backlog::due(std::uint32_t losses) {
  constexpr std::int64_t kPause = 2'000'000'000;
  const bool behind = losses != losses_ && monotonic_time() - last_time_ > kPause &&
                      ring_bytes_used() < channel::kRingSize / 2;
  if (last_time_ != 0 && !behind) return false;
  losses_ = losses;
  last_time_ = monotonic_time();
  return true;
}

}  // namespace jvmbpf::agent
