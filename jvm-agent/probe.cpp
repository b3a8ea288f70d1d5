#include "jvm-agent/probe.h"

#include <algorithm>
#include <cstring>

#include "jvm-agent/ring.h"
#include "jvm-agent/scramble.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

constexpr std::int64_t kSampleBurst = 10'000;
constexpr std::int64_t kSamplesPerSecond = 2000;
constexpr std::int64_t kSamplesPerWidening = 64;

std::uint64_t sampled_unit(std::uint64_t index, std::uint64_t window) {
  return index * window + (scramble(index) >> 16) % window;
}

}  // namespace

[[gnu::noinline]] void fire_probe(const channel::ProbeCall& call) {
  asm volatile("nop" : : "r"(&call) : "memory");
}

void set_text(channel::ProbeCall& call, const char* text) {
  const std::size_t size = text != nullptr ? ::strnlen(text, sizeof(call.text) - 1) : 0;
  if (size != 0) std::memcpy(call.text, text, size);
  call.text[size] = '\0';
}

void set_class(channel::ProbeCall& call, jclass klass) {
  JvmtiMemory<char> signature;
  vm.jvmti->GetClassSignature(klass, signature.out(), nullptr);
  set_text(call, signature.get());
}

void set_class_of(channel::ProbeCall& call, JNIEnv* env, jobject object) {
  jclass klass = env->GetObjectClass(object);
  set_class(call, klass);
  env->DeleteLocalRef(klass);
}

void Thinner::start(std::uint64_t window, std::uint32_t flag) {
  window_ = asked_window_ = window;
  flag_ = flag;
  credit_ = kSampleBurst;
  last_tick_ = monotonic_time();
  position_ = static_cast<std::uint64_t>(last_tick_);
}

std::uint64_t Thinner::weigh(std::uint64_t amount) {
  const std::uint64_t window = window_;
  std::uint64_t weight = amount;
  if (amount < window) {
    weight = 0;
    const std::uint64_t start = position_.fetch_add(amount);
    for (const std::uint64_t index : {start / window, start / window + 1}) {
      if (sampled_unit(index, window) - start < amount) weight += window;
    }
  }
  if (weight == 0) return 0;
  if (const std::int64_t credit = --credit_; credit < 0 && credit % kSamplesPerWidening == 0) {
    // By the window that was read, so that a rare large amount can't make it leap.
    window_ = std::max<std::uint64_t>(2 * window, 2);
    control().conditions |= flag_;
  }
  return weight;
}

void Thinner::tick() {
  const std::int64_t time = monotonic_time();
  const std::int64_t earned = (time - last_tick_) / (1'000'000'000 / kSamplesPerSecond);
  last_tick_ = time;
  const std::int64_t left = std::max<std::int64_t>(credit_, 0);
  if (left > earned) window_ = std::max(window_ / 2, asked_window_);
  credit_ = std::min(left + earned, kSampleBurst);
}

}  // namespace jvmbpf::agent
