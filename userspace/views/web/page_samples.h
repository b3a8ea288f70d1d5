#pragma once

// A page's samples: a thread at a time and in time order, which is what compresses best.

#include <string>
#include <vector>

#include "userspace/profile/numbering.h"
#include "userspace/query/selection.h"
#include "userspace/views/web/page.h"

namespace jvmbpf {

// samples.ts reads its columns.
class PageSamples {
 public:
  explicit PageSamples(const Profile& profile);

  // Unnamed virtual threads share one.
  [[nodiscard]] ThreadId lane_of(ThreadId thread) const { return lanes_[raw(thread)]; }

  // The selection's profile must have the threads of the first. The page knows it as `series`.
  void add(const Selection& selection, SamplePlacer& placer, std::uint32_t series);
  void append_to(std::string& columns, const PageNumbers& numbers);

  // Those that are selected: a filtered page says nothing of the rest.
  Numbering<ThreadId> threads;
  Numbering<ProcessId> processes;
  Numbering<std::string> routes;  // The first is empty.

 private:
  // In the selection's order, the rows of each lane in that of time.
  [[nodiscard]] std::vector<std::vector<std::uint32_t>> rows_by_lane(
      const Selection& selection) const;
  void add_tracks(const Selection& selection, std::uint32_t series);

  std::vector<ThreadId> lanes_;
  Column series_, thread_, length_;                                            // By track.
  Column delay_, weight_, state_, flags_, route_, offset_, duration_, count_;  // By sample.
  std::vector<std::uint32_t> nodes_;  // In the order of the selections.
  std::vector<std::uint32_t> order_;  // The page's, of those.
};

// Finer times would only make the page larger.
constexpr Nanos kPageTick = 100 * kMicrosecond;

}  // namespace jvmbpf
