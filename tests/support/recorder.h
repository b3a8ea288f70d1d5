#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "tests/support/child.h"
#include "tests/support/stacks.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {

// One process of `info --json`.
struct ProcessFacts {
  Pid pid{};
  std::string name, cgroup;
  std::int64_t samples = 0, complete = 0, named = 0;
  std::string jvm_version, jvm_mode;  // Empty unless it is a JVM.
  bool agent = false;
  std::int64_t audited = 0, agreed = 0;
};

// `info --json`.
struct RecordingFacts {
  std::string json;
  double duration_s = 0;
  std::int64_t samples = 0, complete = 0, named = 0;
  std::map<std::string, std::int64_t> cut, lost;
  std::vector<ProcessFacts> processes;
  double cpu_s = 0, peak_rss_bytes = 0, bpf_map_bytes = 0;  // The recorder's own.

  // Throws if it is absent.
  [[nodiscard]] const ProcessFacts& process(Pid pid) const;
};

Outcome run_jvmbpf(const Command& arguments);
// `report -f folded --count`, with more VIEW options.
Stacks stacks_of(const std::string& file, const Command& view = {});
// The same in the event's unit.
Stacks weights_of(const std::string& file, const Command& view = {});
RecordingFacts facts_of(const std::string& file);

// `jvmbpf record ARGUMENTS` in the background, writing to a file that goes with this object.
class Recorder {
 public:
  // Returns once sampling has started.
  explicit Recorder(const Command& arguments);

  // Waits for its end, or ends it with Ctrl-C. Both throw unless its status is 0.
  Outcome wait();
  Outcome stop();

  // Returns the time in the recording, for --from, by which the JVM had the agent.
  std::string wait_for_agent() const;

  // A time in the recording, for --from, that is no earlier than now.
  [[nodiscard]] std::string time_now() const;

  [[nodiscard]] Child& child() { return child_; }
  [[nodiscard]] std::string file() const { return directory_ / "test.data"; }
  [[nodiscard]] Stacks stacks(const Command& view = {}) const { return stacks_of(file(), view); }
  [[nodiscard]] Stacks weights(const Command& view = {}) const { return weights_of(file(), view); }
  [[nodiscard]] RecordingFacts facts() const { return facts_of(file()); }

 private:
  TempDir directory_;
  Nanos launched_ = now();
  Child child_;
};

// Records `target` until it has used that much more CPU time.
Recorder record_cpu_time(const Child& target, Nanos cpu_time, const Command& options = {});

}  // namespace jvmbpf::test
