// One instruction changes a stack only at its top. That shows a frame that is dropped or made up,
// even where the stack still looks complete.
//
// To hunt for faults, set JVMBPF_STEPS to a larger number, JVMBPF_STEP_JAVA to a workload and JVM
// flags, and JVMBPF_STEP_CASES to a folder that gets a replay case for each fault.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>

#include "tests/support/aot_cache.h"
#include "tests/support/skip.h"
#include "tests/support/workloads.h"
#include "tests/walker/machine.h"
#include "tests/walker/traced_jvm.h"

namespace jvmbpf::test {
namespace {

struct Moment {
  std::uint64_t pc = 0;
  std::uint64_t sp = 0;
  std::vector<raw_frame> frames;  // Root first.
  bool complete = false;
  bool rewrites_frames = false;
};

bool is_same_place(const raw_frame& a, const raw_frame& b) {
  // An anchor gives a stub another pc than the return address does.
  return a.kind == b.kind && (a.kind == FRAME_STUB || a.address == b.address) &&
         a.detail == b.detail;
}

bool is_same_function(const raw_frame& a, const raw_frame& b) {
  if (a.kind != b.kind) return false;
  if (a.kind == FRAME_STUB) return a.detail == b.detail;
  return a.kind == FRAME_NATIVE || a.address == b.address;
}

constexpr int kBurst = 100;  // Steps, between which the thread runs freely.

class Stepper {
 public:
  explicit Stepper(const Child& jvm) : jvm_(jvm) {}

  void run(int steps) {
    while (steps_ < steps) {
      jvm_.run_briefly();
      Moment before = look();
      for (int i = 0; i < kBurst; ++i, ++steps_) {
        const bool one_instruction = jvm_.step();
        Moment after = look();
        if (!after.complete) {
          note(cut_, "cut", before, after);
        } else if (one_instruction && before.complete && !follows(before, after)) {
          note(wrong_, "wrong", before, after);
        }
        before = std::move(after);
      }
    }
  }

  [[nodiscard]] int cut() const { return cut_; }
  [[nodiscard]] int wrong() const { return wrong_; }
  [[nodiscard]] int steps() const { return steps_; }
  [[nodiscard]] const std::string& log() const { return log_; }

 private:
  Moment look() {
    const WalkResult walk = jvm_.walk();
    Moment now;
    now.pc = jvm_.registers().pc;
    now.sp = jvm_.registers().sp;
    now.frames.assign(walk.frames.rbegin(), walk.frames.rend());
    for (std::size_t i = 0; i + 1 < now.frames.size(); ++i) {
      // An anchor gives a native wrapper another pc than the return address does.
      raw_frame& frame = now.frames[i];
      if (frame.kind == FRAME_COMPILED && now.frames[i + 1].kind == FRAME_NATIVE &&
          jvm_.blob_name(frame.address) == "native nmethod") {
        frame.detail = 0;
      }
    }
    now.complete = walk.stop == STOP_ROOT && std::ranges::none_of(now.frames, [](auto frame) {
                     return frame.kind == FRAME_GAP;
                   });
    now.rewrites_frames = std::ranges::any_of(now.frames, [&](auto f) { return rewrites(f); });
    return now;
  }

  // Deoptimisation and thawing replace several frames at once.
  [[nodiscard]] bool rewrites(const raw_frame& frame) const {
    if (frame.kind != FRAME_STUB || frame.detail == 0) return false;
    const std::string name = jvm_.blob_name(frame.detail);
    return name == "DeoptimizationBlob" || name == "UncommonTrapBlob" ||
           name.starts_with("StubRoutines (continuation");
  }

  [[nodiscard]] bool called_out_of_method(const Moment& before, const Moment& after) const {
    return before.frames.back().kind == FRAME_COMPILED &&
           was_call(jvm_.memory(), {before.pc, before.sp}, {after.pc, after.sp});
  }

  [[nodiscard]] bool follows(const Moment& before, const Moment& after) const {
    if (before.rewrites_frames || after.rewrites_frames) return true;
    if (is_yield(jvm_.memory(), before.pc)) return true;
    // The VM moves the bytecode pointer of its caller.
    const bool in_vm = after.frames.back().kind == FRAME_NATIVE;
    auto [old_rest,
          new_rest] = std::ranges::mismatch(before.frames, after.frames, [&](auto a, auto b) {
      return in_vm && a.kind == FRAME_INTERPRETED ? is_same_function(a, b) : is_same_place(a, b);
    });
    const auto old_end = before.frames.end();
    const auto new_end = after.frames.end();
    if (old_rest != old_end && new_rest != new_end && is_same_function(*old_rest, *new_rest)) {
      ++old_rest, ++new_rest;
    }
    if (called_out_of_method(before, after)) {
      // A method's trampoline to the interpreter is part of it.
      const bool in_trampoline = starts_trampoline(jvm_.memory(), after.pc) &&
                                 after.frames.back().address == before.frames.back().address;
      return old_rest == old_end && new_end - new_rest == (in_trampoline ? 0 : 1);
    }
    return old_end - old_rest <= 1 && new_end - new_rest <= 1;
  }

  [[nodiscard]] std::string describe(const Moment& moment) const {
    using Code = std::array<std::uint8_t, 20>;
    std::string text = fmt::format(
        "  pc {:x} sp {:x} depth {}: {:02x} | {:02x}\n   ", moment.pc, moment.sp,
        moment.frames.size(),
        fmt::join(jvm_.memory().get<Code>(moment.pc - sizeof(Code)).value_or(Code{}), ""),
        fmt::join(jvm_.memory().get<Code>(moment.pc).value_or(Code{}), ""));
    constexpr std::array kKinds = {"native", "interpreted", "compiled", "stub", "gap"};
    for (std::size_t i = 1; i <= std::min<std::size_t>(moment.frames.size(), 5); ++i) {
      const raw_frame& frame = moment.frames[moment.frames.size() - i];
      text +=
          fmt::format(" < {} {:x}",
                      frame.kind == FRAME_STUB ? jvm_.blob_name(frame.detail) : kKinds[frame.kind],
                      +frame.address);
    }
    return text + "\n";
  }

  void note(int& count, const char* what, const Moment& before, const Moment& after) {
    ++count;
    if ((!before.complete && steps_ % kBurst != 0) || ++notes_ > 12) return;
    log_ += fmt::format("{} at step {}:\n{}{}", what, steps_, describe(before), describe(after));
    if (cases_ == nullptr) return;
    std::ofstream{fmt::format("{}/{}-{:x}.case", cases_, what, after.pc)}
        << format_replay_case(jvm_.capture());
  }

  TracedJvm jvm_;
  const char* cases_ = std::getenv("JVMBPF_STEP_CASES");
  int steps_ = 0;
  int cut_ = 0;
  int wrong_ = 0;
  int notes_ = 0;
  std::string log_;
};

void expect_smooth_steps(const Jdk& jdk, const std::string& default_arguments) {
  const char* steps = std::getenv("JVMBPF_STEPS");
  const char* arguments = std::getenv("JVMBPF_STEP_JAVA");
  std::istringstream words{arguments != nullptr ? arguments : default_arguments};
  std::string workload;
  words >> workload;
  const Command flags{std::istream_iterator<std::string>{words}, {}};

  const Child jvm = start_ready(java_workload(jdk, workload, flags));
  Stepper stepper{jvm};
  stepper.run(steps != nullptr ? std::stoi(steps) : 5000);
  // Steps come in bursts, so one rare gap gives many cuts. Those seen so far still count.
  if (stepper.cut() > stepper.steps() / 1000) {
    stepper.run(std::max(10 * stepper.steps(), 2000 * std::min(stepper.cut(), 2 * kBurst)));
  }
  EXPECT_EQ(stepper.wrong(), 0) << stepper.log();
  EXPECT_LE(stepper.cut(), stepper.steps() / 1000) << stepper.log();
}

class SingleStep : public JdkTest {};

TEST_P(SingleStep, ThroughEveryKindOfCall) { expect_smooth_steps(GetParam(), "calls"); }

TEST_P(SingleStep, ThroughTheInterpreter) { expect_smooth_steps(GetParam(), "calls -Xint"); }

TEST_P(SingleStep, ThroughCallsFromC) { expect_smooth_steps(GetParam(), "callback"); }

TEST_P(SingleStep, ThroughJavac) { expect_smooth_steps(GetParam(), "javac"); }

ON_EVERY_JDK(SingleStep, 8);

class SingleStepNewerJdk : public JdkTest {};

TEST_P(SingleStepNewerJdk, ThroughYields) { expect_smooth_steps(GetParam(), "virtual"); }

TEST_P(SingleStepNewerJdk, ThroughForeignCalls) { expect_smooth_steps(GetParam(), "foreign"); }

ON_EVERY_JDK(SingleStepNewerJdk, 21);

// Compiled code calls interpreted methods of classes that can be unloaded, so most steps are in the
// adapter, where the collector has a barrier.
constexpr const char* kThroughAdapters =
    "unload -Xmx192m -XX:CompileCommand=quiet -XX:CompileCommand=exclude,*Shape0*::* ";

class SingleStepAdapters : public JdkTest {
 protected:
  static void expect_smooth_steps_under(const std::string& collector) {
    const std::string flag = "-XX:+Use" + collector + "GC";
    SKIP_UNLESS(run({GetParam().java(), flag, "-version"}).status == 0,
                "this JDK lacks " + collector);
    expect_smooth_steps(GetParam(), kThroughAdapters + flag);
  }
};

TEST_P(SingleStepAdapters, UnderShenandoah) { expect_smooth_steps_under("Shenandoah"); }

TEST_P(SingleStepAdapters, UnderZgc) { expect_smooth_steps_under("Z"); }

ON_EVERY_JDK(SingleStepAdapters, 17);

class SingleStepAotCache : public JdkTest {};

TEST_P(SingleStepAotCache, ThroughItsAdapters) {
  const TempDir folder;
  expect_smooth_steps(GetParam(), fmt::format("{}{}", kThroughAdapters,
                                              fmt::join(aot_cache_flags(GetParam(), folder), " ")));
}

ON_EVERY_JDK(SingleStepAotCache, 25);

}  // namespace
}  // namespace jvmbpf::test
