// Turns what one JVM's agent has published into named frames.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/frame_table.h"
#include "bpf/unwind/abi.h"
#include "symbolizer/stitch/agent_feed.h"

namespace jvmbpf {

struct NamedStack {
  // What an answer says of the methods that are inlined into its top physical frame.
  enum class Top : std::uint8_t { kExact, kInlinedAreMarked, kInlinedAreUnmarked };

  std::vector<FrameId> frames;  // Leaf first.
  std::string_view cut;         // Why the root is missing. A literal; empty if it is there.
  Top top = Top::kExact;
};

constexpr std::size_t kMaxRememberedThreads = 1 << 16;

// The feed and the table must outlive it.
class AgentNamer {
 public:
  AgentNamer(AgentFeed& feed, FrameTable& frames) : feed_(feed), frames_(frames) {}

  NamedStack java_frames(const AgentAnswer& answer);

  // The methods of a FRAME_COMPILED, leaf first; none if the code map lacks that nmethod.
  std::vector<FrameId> name_compiled(const raw_frame& frame);
  std::optional<FrameId> name_stub(VirtAddr address, Nanos time);

 private:
  struct Root {
    std::uint64_t method = 0;
    bool is_run = false;
  };
  struct Sightings {
    std::uint64_t as_root = 0;
    bool with_caller = false;
  };
  std::vector<FrameId> name_scope(const std::vector<channel::JavaFrame>& scope);
  bool reaches_root(const AgentAnswer& answer, bool root_is_run);
  [[nodiscard]] std::optional<std::size_t> inlined_on_top(const AgentAnswer& answer) const;

  AgentFeed& feed_;
  FrameTable& frames_;
  absl::flat_hash_map<std::uint32_t, Root> usual_roots_;     // By thread.
  absl::flat_hash_map<std::uint64_t, Sightings> sightings_;  // By method.
};

}  // namespace jvmbpf
