// Makes a sample of the calling thread, with its whole stack. Any thread may.
#pragma once

#include <jvmti.h>

#include <atomic>
#include <cstdint>

#include "jvm-agent/probe_call.h"

namespace jvmbpf::agent {

// Does nothing unless a recorder listens, and then takes some microseconds.
void fire_probe(const channel::ProbeCall& call);

// Both cut what does not fit.
void set_text(channel::ProbeCall& call, const char* text);
void set_class(channel::ProbeCall& call, jclass klass);
void set_class_of(channel::ProbeCall& call, JNIEnv* env, jobject object);

// Keeps one event's samples affordable and its totals unbiased. Amounts are laid end to end and cut
// into windows, and each window has one sampled unit, at a random place. Windows widen in a flood.
class Thinner {
 public:
  // `flag` is the bit of Control::conditions that tells of a flood.
  void start(std::uint64_t window, std::uint32_t flag);
  // What a sample of this amount stands for: 0 if it is to be skipped.
  std::uint64_t weigh(std::uint64_t amount);
  // From Feature::catch_up.
  void tick();

 private:
  std::uint64_t asked_window_ = 0;
  std::uint32_t flag_ = 0;
  std::int64_t last_tick_ = 0;
  std::atomic<std::uint64_t> window_;
  std::atomic<std::uint64_t> position_;
  std::atomic<std::int64_t> credit_;  // Samples that may still be taken.
};

}  // namespace jvmbpf::agent
