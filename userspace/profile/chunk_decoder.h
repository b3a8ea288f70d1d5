#pragma once

#include <array>
#include <deque>
#include <string>

#include "userspace/profile/profile.h"
#include "userspace/profile/recording_format.h"

namespace jvmbpf::recording {

// Adds one recording's decompressed chunks to a Profile, which may hold others already.
class ChunkDecoder {
 public:
  explicit ChunkDecoder(Profile& profile) : profile_(profile) {}

  // False if the chunk is malformed. None of its samples are then kept.
  bool add(std::string_view chunk);
  [[nodiscard]] bool finished() const { return finished_; }
  // From its start to its end on the profile's time line, with any gaps.
  [[nodiscard]] TimeRange extent() const { return {offset_, offset_ + elapsed_}; }

 private:
  struct Node {
    std::uint32_t frame = 0, depth = 0;
  };

  void read_message(std::uint32_t field, std::string_view bytes);
  void start(const RecordingInfo& info);
  void extend_to(Nanos elapsed);
  void add_part(Nanos from, Nanos to);
  void read_sample();
  StackId read_stack();
  void define_frame();
  std::uint64_t next(Column column);

  Profile& profile_;
  bool started_ = false;
  bool finished_ = false;
  Nanos offset_ = 0;  // This recording's start on the profile's time line.
  Nanos elapsed_ = 0;
  bool has_parts_ = false;
  Cost earlier_cost_;
  std::array<std::string_view, kColumnCount> columns_;

  // By the file's numbers.
  std::vector<EventId> events_;
  std::vector<std::uint64_t> periods_;
  std::vector<ProcessId> processes_;
  std::vector<ThreadId> threads_;
  std::vector<std::uint16_t> cuts_{0};
  std::vector<CpuHistory> cpus_;
  std::deque<std::string> strings_{1};
  std::vector<Frame> functions_{Frame{}};
  std::vector<FrameId> frames_{FrameId{}};
  std::deque<Successors> successors_{1};
  std::vector<Node> nodes_{Node{}};  // Since the tree's last restart.
  std::size_t strings_used_ = 0;
};

}  // namespace jvmbpf::recording
