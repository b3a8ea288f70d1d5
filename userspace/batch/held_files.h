#pragma once

#include <memory>
#include <set>
#include <utility>

#include "userspace/batch/batch.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {

// Keeps the files that stacks point into, for stacks that outlive their batch.
class HeldFiles {
 public:
  void add(const StagedSample& sample) {
    const MappedFile* previous = nullptr;
    for (const Site& site : sample.sites) {
      if (site.file != nullptr && std::exchange(previous, site.file) != site.file) {
        files_.insert(site.file->shared_from_this());
      }
    }
  }

 private:
  std::set<std::shared_ptr<MappedFile>> files_;
};

inline std::shared_ptr<const StagedSample> hold_with_files(StagedSample sample) {
  const auto held =
      std::make_shared<std::pair<StagedSample, HeldFiles>>(std::move(sample), HeldFiles{});
  held->second.add(held->first);
  return {held, &held->first};
}

}  // namespace jvmbpf
