// Joins what the kernel saw of a sample with the Java frames that the agent answered.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/frame_table.h"
#include "symbolizer/stitch/agent_feed.h"

namespace jvmbpf {

struct NamedStack {
  std::vector<FrameId> frames;  // Leaf first.
  std::string_view cut;         // Why the root is missing. A literal; empty if it is there.
};

bool is_java_frame(FrameKind kind);

// One for each JVM. The feed and the table must outlive it.
class Stitcher {
 public:
  Stitcher(AgentFeed& feed, FrameTable& frames) : feed_(feed), frames_(frames) {}

  NamedStack java_frames(const AgentAnswer& answer);

  // `walk` gives the kernel and native frames above the first Java frame and, if it got that far,
  // the native frames below the last. Its Java frames are replaced by the answer's.
  NamedStack stitch(const NamedStack& walk, const AgentAnswer& answer);

  // For a walk that should have had an answer.
  [[nodiscard]] NamedStack without_answer(const NamedStack& walk, std::string_view reason) const;

  // The methods, leaf first, that the code map has at an address; none if it has no method there.
  std::vector<FrameId> name_code(VirtAddr address, Nanos time, bool outer_only);

 private:
  struct ThreadRoots {
    std::uint64_t method = 0;
    std::vector<FrameId> native;
  };
  struct Sightings {
    std::uint64_t as_root = 0;
    bool with_caller = false;
  };
  ThreadRoots& roots_of(std::uint32_t inner_tid);
  bool reaches_root(const AgentAnswer& answer);
  [[nodiscard]] std::size_t inlined_on_top(const AgentAnswer& answer) const;

  AgentFeed& feed_;
  FrameTable& frames_;
  absl::flat_hash_map<std::uint32_t, ThreadRoots> roots_;
  absl::flat_hash_map<std::uint64_t, Sightings> sightings_;  // By method.
};

}  // namespace jvmbpf
