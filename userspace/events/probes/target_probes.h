#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "userspace/events/event_source.h"
#include "userspace/events/probes/probed_processes.h"

namespace jvmbpf {

// Keeps uprobes on the target's processes, and on no others, as they start and load libraries.
// Symbols are read and probes placed on a thread of its own.
class TargetProbes final : public Collector {
 public:
  // Probes what is there now. A name that no file has is an error, unless a file that comes later
  // may have it. `label` begins each message.
  static Result<std::unique_ptr<TargetProbes>> attach(Session& session, std::string label,
                                                      std::vector<WantedProbe> wanted);
  TargetProbes(Session& session, std::string label, std::vector<WantedProbe> wanted);
  ~TargetProbes() override;

  void each_round(Batch& batch) override;
  void each_chunk(Nanos time, Batch& batch) override;
  // Begins to take the probes away, for good.
  void stop() override;
  void finish(Nanos end, Batch& batch) override;

  // The processes that had their first probe before this round, and after the one before.
  [[nodiscard]] const std::vector<Pid>& newly_probed() const { return newly_probed_; }

 private:
  Result<void> probe_current_processes();
  [[nodiscard]] std::vector<CodeFile> first_files_of(Pid pid) const;
  void work();

  Session& session_;
  std::string label_;
  std::shared_ptr<std::set<Pid>> with_new_code_ = std::make_shared<std::set<Pid>>();
  std::set<Pid> members_;  // Of a cgroup, which processes can join and leave unannounced.
  Nanos next_census_ = 0;
  std::vector<Pid> newly_probed_;

  ProbedProcesses processes_;     // The worker's, once it runs.
  std::mutex mutex_;              // For the four below.
  std::map<Pid, bool> requests_;  // Whether each is in the target.
  std::vector<std::string> problems_;
  std::vector<Pid> probed_;
  bool stopping_ = false;
  std::condition_variable wake_;
  std::thread worker_;
};

}  // namespace jvmbpf
