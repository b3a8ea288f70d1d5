#pragma once

#include <functional>
#include <map>
#include <set>

#include "userspace/events/event_source.h"
#include "userspace/system/bpf_programs.h"

namespace jvmbpf {

// Keeps uprobes in every JVM of the target, also in those that start later or give no other sample.
class JvmProbes {
 public:
  using Points = std::vector<VirtAddr>;
  // Asked in each round, for each JVM that has started, until it gives an answer.
  using Locate = std::function<std::optional<Result<Points>>(ProcessImage&, Batch&)>;

  JvmProbes(Session& session, const bpf_program* program, Locate locate)
      : session_(session), program_(program), locate_(std::move(locate)) {}

  void start();
  // `events` names what a JVM that can't be probed is missing from.
  void each_round(std::string_view events, Batch& batch);
  [[nodiscard]] bool found_any() const { return found_any_; }

 private:
  void adopt_jvms(Batch& batch);
  Result<std::vector<BpfLink>> attach(Pid pid, const Result<Points>& points) const;

  Session& session_;
  const bpf_program* program_;
  Locate locate_;
  std::set<Pid> candidates_;
  std::set<Pid> starting_;
  std::map<std::uint64_t, std::vector<BpfLink>> links_;  // By SampledProcess::key.
  bool found_any_ = false;
};

}  // namespace jvmbpf
