#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "base/result.h"
#include "userspace/profile/profile.h"
#include "userspace/query/view.h"

namespace jvmbpf {

// The calls or requests that `--during` and `--slower-than` choose. It borrows the Profile.
class ChosenCalls {
 public:
  // Fails if the input has no span of that name.
  static Result<ChosenCalls> of(const Profile& profile, const View& view);

  // Whether the sample's thread was in one of them. A wait lies wholly inside or outside a call.
  [[nodiscard]] bool contain(const Sample& sample) const;
  // For a span that may have been cut.
  [[nodiscard]] bool has(const Span& span) const;

  [[nodiscard]] const std::vector<const Span*>& spans() const { return spans_; }
  // How many have that name, whatever their length.
  [[nodiscard]] std::size_t named() const { return named_; }
  // Those that were slow enough but have no thread, and so are left out.
  [[nodiscard]] std::size_t without_thread() const { return without_thread_; }
  // Sorted, with calls that lie inside others merged, by process and tid.
  using Ranges = std::map<ThreadKey, std::vector<TimeRange>>;
  [[nodiscard]] const Ranges& in_calls() const { return in_calls_; }

 private:
  ChosenCalls(const Profile& profile, const View& view);
  [[nodiscard]] bool matches(const std::string& name) const;
  [[nodiscard]] bool names(const Span& span) const;

  const Profile* profile_;
  std::string name_;
  Nanos slower_than_;
  std::vector<const Span*> spans_;
  std::size_t named_ = 0;
  std::size_t without_thread_ = 0;
  Ranges in_calls_, serving_, in_tasks_;
  std::set<std::tuple<ThreadId, std::string_view, Nanos>> requests_;  // With routes and lengths.
};

}  // namespace jvmbpf
