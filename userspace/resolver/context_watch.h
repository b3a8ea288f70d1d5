#pragma once

#include <memory>
#include <optional>

#include "userspace/resolver/published_context.h"
#include "userspace/sources/raw_sample.h"

namespace jvmbpf {

class ProcessCode;
struct ProcessImage;

// Follows the context that one process may publish.
class ContextWatch {
 public:
  // Finding it means reading all mappings, so one that has none is looked at less and less often.
  void poll(ProcessImage& image, ProcessCode& code, Nanos time);
  // Null if the sample's thread had no context.
  std::shared_ptr<const Labels> labels_of(const RawSample& sample);
  [[nodiscard]] const thread_local_place& place() const { return place_; }

 private:
  void look_for_mapping(const ProcessImage& image);
  void look_for_variable(ProcessImage& image, ProcessCode& code);
  void refresh();

  Nanos next_look_ = 0;
  Nanos pause_ = 0;
  std::optional<ProcessMemory> memory_;
  std::uint64_t header_ = 0;
  PublishedContext context_;
  thread_local_place place_{};
};

}  // namespace jvmbpf
