#pragma once

#include <array>
#include <deque>
#include <string>

#include "userspace/formats/recording/recording_format.h"
#include "userspace/profile/profile.h"

namespace jvmbpf::recording {

// Adds one recording's decompressed chunks to a Profile, which may hold others already.
class ChunkDecoder {
 public:
  enum class Outcome : std::uint8_t { kAdded, kMalformed, kTooLarge };

  ChunkDecoder(Profile& profile, std::uint32_t version, std::size_t memory_limit,
               bool keeps_spans = true)
      : profile_(profile),
        version_(version),
        memory_left_(memory_limit),
        keeps_spans_(keeps_spans) {}

  // Unless the chunk is added whole, none of its samples are kept.
  Outcome add(std::string_view chunk, std::size_t compressed_size);
  [[nodiscard]] bool finished() const { return finished_; }
  // From its start to its end on the profile's time line, with any gaps.
  [[nodiscard]] TimeRange extent() const { return {offset_, offset_ + elapsed_}; }

 private:
  struct Function {
    Frame texts;
    std::optional<FrameId> model{};  // One of its frames.
  };
  struct Node {
    std::uint32_t frame = 0, depth = 0;
  };

  void hold(std::size_t bytes);
  void replace_held(std::vector<std::size_t>& held, std::uint32_t id, std::size_t bytes);
  void add_event(Event event);
  void read_message(std::uint32_t field, std::string_view bytes);
  void start(const RecordingInfo& info);
  void extend_to(Nanos elapsed);
  void add_part(Nanos from, Nanos to);
  void read_sample();
  Nanos read_duration(std::uint64_t weight);
  WakersId read_wakers(const Sample& sample);
  StackId read_stack();
  void define_frame();
  std::uint64_t next(Column column);

  Profile& profile_;
  std::uint32_t version_;
  std::size_t memory_left_;
  bool keeps_spans_;
  std::vector<std::size_t> held_by_process_, held_by_thread_;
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
  std::vector<LabelsId> labels_{LabelsId{}};
  std::vector<CpuHistory> cpus_;
  std::deque<std::string> strings_{1};
  std::vector<Function> functions_{Function{}};
  std::vector<FrameId> frames_{FrameId{}};
  std::deque<Successors> successors_{1};
  std::vector<Node> nodes_{Node{}};  // Since the tree's last restart.
  std::size_t strings_used_ = 0;
};

}  // namespace jvmbpf::recording
