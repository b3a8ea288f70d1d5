#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/clock.h"
#include "userspace/profile/profile.h"
#include "userspace/record/recorder.h"
#include "userspace/sources/replay_source.h"

// Functions of this program, for made-up processes to map and run.
extern "C" int apple(int x);
extern "C" int pear(int x);
extern "C" int plum(int x);

namespace jvmbpf::test {

// No real process has these ids, so /proc says nothing of them.
constexpr Pid kShop{5'000'001};
constexpr Pid kBank{5'000'002};

// Where a made-up process has a function.
enum Place : std::uint64_t { kLow = 0x10000, kMiddle = 0x20000, kHigh = 0x30000 };

struct Tick {
  Pid pid = kShop;
  std::vector<std::uint64_t> stack{kLow};  // Native frames that the kernel walked, leaf first.
  std::string comm = "main";
  std::uint32_t tid = 0;  // The leader's, if 0.
  std::uint32_t thread_start = 0;
  std::uint64_t image = 0;
  std::uint32_t version = 0;  // Of the entry that the kernel side went by. They count from 1.
  stop_reason stop = STOP_ROOT;
  std::vector<raw_frame> callers{};  // Of any kind, under `stack`.
  // If not 0, the host must go on from there, with these words from sp up.
  std::uint64_t unwalked_pc = 0;
  std::vector<std::uint64_t> stack_copy{};
};

// What the kernel would have told. Each call happens a millisecond after the one before.
class Script {
 public:
  Script& exec(Pid pid, const std::string& program);
  Script& fork(Pid child, Pid parent);
  Script& exit(Pid pid);
  Script& map(Pid pid, Place place, int (*function)(int));
  Script& lose_events();
  Script& tick(const Tick& tick);
  Script& lose(const std::string& cause, std::uint64_t count);
  // The reader gets all events of a round before any of its ticks.
  Script& next_round();

  [[nodiscard]] ReplaySource source() const { return ReplaySource{rounds_}; }
  [[nodiscard]] Result<void> record(const RecordHooks& hooks) const;
  // The recording, as it is read back.
  [[nodiscard]] Profile profile() const;

 private:
  Script& add(Pid pid, decltype(SidebandEvent::what) what);

  std::deque<ReplaySource::Round> rounds_{1};
  // Ahead of the clock, so that no process looks long gone however slow the test is.
  Nanos time_ = now() + 600 * kSecond;
};

Profile read_back(const std::string& bytes);

// "PROCESS/THREAD;[cut: REASON];ROOT;…;LEAF" for each sample.
std::vector<std::string> samples_of(const Profile& profile);

}  // namespace jvmbpf::test
