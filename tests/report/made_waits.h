#pragma once

// A made-up recording of `wall`, with round figures.

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/report/recorded.h"
#include "tests/report/shown.h"
#include "userspace/findings/findings.h"
#include "userspace/formats/input.h"
#include "userspace/query/prepare.h"

namespace jvmbpf::test {

class MadeWaits : public ::testing::Test {
 protected:
  MadeWaits() {
    made_.duration = 2 * kSecond;
    made_.info.cpus = 1;
    made_.events = {{"wall", "ns", 0, Quantity::kWallTime, Timing::kInterval}};
    made_.processes = {{.pid = Pid{1}, .name = "shop", .jvm = JvmInfo{}}};
  }

  ThreadId thread(const std::string& name) {
    const auto id = static_cast<std::uint32_t>(
        std::ranges::find(made_.threads, name, &Thread::name) - made_.threads.begin());
    if (id == made_.threads.size()) made_.threads.push_back({ProcessId{}, Pid{10 + id}, name});
    return ThreadId{id};
  }

  // From the root. A frame with a dot is Java's, and any other the kernel's. `:LINE` may follow.
  StackId stack(const std::string& frames) {
    StackId id = kEmptyStack;
    for (const std::string& name :
         std::vector<std::string>{absl::StrSplit(frames, ';', absl::SkipEmpty())}) {
      const std::size_t colon = std::isdigit(name[0]) != 0 ? std::string::npos : name.find(':');
      const int line = colon == std::string::npos ? 0 : std::stoi(name.substr(colon + 1));
      made_.stacks.push_back(
          {id,
           made_.frames.intern({.name = std::string_view{name}.substr(0, colon),
                                .line = static_cast<std::uint32_t>(line),
                                .kind = name.find('.') == std::string::npos ? FrameKind::kKernel
                                                                            : FrameKind::kC2})});
      id = static_cast<StackId>(made_.stacks.size() - 1);
    }
    return id;
  }

  // Times are in milliseconds.
  void wait(const std::string& name, const std::string& frames, Nanos from, Nanos to,
            std::vector<Waker> wakers = {}, ThreadState state = ThreadState::kSleeping) {
    made_.samples.push_back(
        {.time = from * kMillisecond,
         .duration = (to - from) * kMillisecond,
         .weight = static_cast<std::uint64_t>((to - from) * kMillisecond),
         .stack = stack(frames),
         .wakers = static_cast<WakersId>(wakers.empty() ? 0 : made_.wakers.size()),
         .thread = thread(name),
         .state = state});
    for (Waker& waker : wakers) waker.is_last = &waker == &wakers.back();
    made_.wakers.insert(made_.wakers.end(), wakers.begin(), wakers.end());
  }
  Waker by(const std::string& name, Nanos from, Nanos to, WakerKind kind = WakerKind::kThread) {
    return {{from * kMillisecond, to * kMillisecond},
            name.empty() ? std::nullopt : std::optional{thread(name)},
            {},
            static_cast<std::uint32_t>(to - from),
            kind};
  }
  void ticks(const std::string& name, const std::string& frames, Nanos from, Nanos to) {
    for (Nanos at = from + 5; at < to; at += 10) {
      made_.samples.push_back({.time = at * kMillisecond,
                               .weight = 10 * kMillisecond,
                               .stack = stack(frames),
                               .thread = thread(name)});
    }
  }

  [[nodiscard]] Profile loaded(const View& view = {}) const {
    Profile profile = must(load_profile({directory_.write("a.data", recording_of(made_))}));
    must(prepare_for_view(profile, view));
    return profile;
  }
  [[nodiscard]] std::string folded(const View& view) const {
    return report_of(loaded(view), "folded", view);
  }
  [[nodiscard]] std::vector<std::string> findings(const View& view = {}) const {
    const Profile profile = loaded(view);
    std::vector<std::string> titles;
    for (const Finding& each : find_findings(must(select_samples(profile, view))))
      titles.push_back(each.title);
    return titles;
  }
  static View following(const std::string& name) {
    return {.by = {}, .where = {{GroupKey::kThread, name}}, .follow = true};
  }

  TempDir directory_;
  Profile made_;
};

}  // namespace jvmbpf::test
