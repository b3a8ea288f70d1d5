#pragma once

#include <functional>
#include <map>
#include <set>

#include "userspace/record/events/collector.h"
#include "userspace/record/kernel/bpf_programs.h"

namespace jvmbpf {

// Keeps uprobes in every JVM of the target, also in those that start later or give no other sample.
class JvmProbes {
 public:
  struct Point {
    VirtAddr address;
    std::uint64_t cookie = 0;
  };
  using Points = std::vector<Point>;
  // Asked in each round, for each JVM that has started, until it gives an answer.
  using Locate = std::function<std::optional<Result<Points>>(ProcessImage&, Batch&)>;

  JvmProbes(Session& session, const BpfPrograms& programs, const char* program, Locate locate)
      : session_(session), programs_(programs), program_(program), locate_(std::move(locate)) {}

  void start();
  // `events` names what a JVM that can't be probed is missing from.
  void each_round(std::string_view events, Batch& batch);
  [[nodiscard]] bool found_any() const { return found_any_; }

 private:
  void adopt_jvms(Batch& batch);
  Result<std::vector<BpfLink>> attach(Pid pid, const Result<Points>& points) const;

  Session& session_;
  const BpfPrograms& programs_;
  const char* program_;
  Locate locate_;
  std::set<Pid> candidates_;
  std::set<Pid> starting_;
  std::map<std::uint64_t, std::vector<BpfLink>> links_;  // By SampledProcess::key.
  bool found_any_ = false;
};

}  // namespace jvmbpf
