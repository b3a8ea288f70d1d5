#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/formats/import/jfr_constants_reader.h"

namespace jvmbpf {

// A file's GC pauses, deoptimisations and heap settings. Flight Recorder lists safepoints and
// compilations only above a threshold, so their totals would mislead.
class JfrTimelineReader {
 public:
  explicit JfrTimelineReader(ImportBuilder& builder) : builder_(builder) {}

  void take(std::string_view type, const JfrValue& event, const JfrHeader& chunk,
            JfrConstantsReader& constants);
  // A collection can end in a later chunk than its pauses.
  void finish();

 private:
  struct Collection {
    std::string collector, cause;
  };
  struct Pause {
    std::int64_t id;
    Nanos chunk_start;
    Span span;
  };

  ImportBuilder& builder_;
  absl::flat_hash_map<std::pair<ProcessId, std::int64_t>, Collection> collections_;
  // By chunk and id, as these events name no thread.
  absl::flat_hash_map<std::pair<Nanos, std::int64_t>, std::map<std::string, std::string>> heaps_;
  std::vector<Pause> pauses_;
  std::map<ProcessId, Span> settings_;
};

}  // namespace jvmbpf
