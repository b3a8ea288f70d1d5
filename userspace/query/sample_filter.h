#pragma once

#include <memory>

#include "base/result.h"
#include "userspace/profile/profile.h"
#include "userspace/query/during.h"
#include "userspace/query/view.h"

namespace jvmbpf {

// All that a View asks of a sample, but for its event and the time range. It borrows the Profile.
class SampleFilter {
 public:
  // Fails on a bad pattern, or on calls that were not recorded.
  static Result<std::shared_ptr<SampleFilter>> of(const Profile& profile, const View& view);
  explicit SampleFilter(const Profile& profile);
  ~SampleFilter();

  bool keeps(const Sample& sample);
  // By the `--where` keys that all of its samples share.
  [[nodiscard]] bool keeps(const Process& process) const;
  // By its route, trace, thread and length.
  [[nodiscard]] bool keeps_request(const Span& span) const;
  // Whether the view chooses among the threads or the stacks of a process.
  [[nodiscard]] bool narrows_processes() const;
  // Null without `--during`.
  [[nodiscard]] const ChosenCalls* calls() const;

 private:
  struct Parts;
  const Profile& profile_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace jvmbpf
