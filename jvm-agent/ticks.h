// What the signal handler does for the timers of timers.cpp. Runs in signal context.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

namespace jvmbpf::agent {

// Its address is the value of the timers' signals.
extern char timer_mark;

// A later handler that chains to the agent's may pass no `info`.
inline bool is_from_timer(const siginfo_t* info) {
  return info != nullptr && info->si_code == SI_TIMER && info->si_value.sival_ptr == &timer_mark;
}

// The kernel looks at a CPU timer only when its own tick finds the thread running, which for one
// that runs in short bursts is seldom. So a new timer is due at once, and no such chance is lost.
// Its first signal gives it the recording's period.
void await_first_tick(int timer);

void publish_tick(const siginfo_t& info, const ucontext_t& context, std::int64_t time);

}  // namespace jvmbpf::agent
