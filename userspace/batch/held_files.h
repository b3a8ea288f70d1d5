#pragma once

#include <memory>
#include <set>
#include <span>
#include <utility>

#include "userspace/batch/batch.h"
#include "userspace/tracker/mapped_files.h"

namespace jvmbpf {

// Keeps the files that stacks point into, for stacks that outlive their batch.
class HeldFiles {
 public:
  void add(std::span<const Site> sites) {
    const MappedFile* previous = nullptr;
    for (const Site& site : sites) {
      if (site.file != nullptr && std::exchange(previous, site.file) != site.file) {
        files_.insert(site.file->shared_from_this());
      }
    }
  }

 private:
  std::set<std::shared_ptr<MappedFile>> files_;
};

}  // namespace jvmbpf
