// Joins what the kernel saw of a sample with the Java frames that the agent answered.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "symbolizer/stitch/agent_namer.h"

namespace jvmbpf {

// For one JVM. A Site is a frame of the kernel side's, which need not be named yet.
template <typename Site>
class Stitcher {
 public:
  Stitcher(std::function<bool(const Site&)> is_java, std::function<Site(FrameId)> to_site)
      : is_java_(std::move(is_java)), to_site_(std::move(to_site)) {}

  // `walk`, leaf first, keeps its kernel and native frames above the first Java one. Below them go
  // `java` and, if that is whole, the thread's native root from the latest walk that has seen it.
  void stitch(std::vector<Site>& walk, bool walk_is_whole, std::uint32_t tid,
              const NamedStack& java) {
    if (native_roots_.size() > kMaxRememberedThreads) native_roots_.clear();
    const auto last_java = std::find_if(walk.rbegin(), walk.rend(), is_java_);
    if (walk_is_whole && last_java != walk.rend()) {
      native_roots_[tid].assign(last_java.base(), walk.end());
    }
    walk.erase(std::ranges::find_if(walk, is_java_), walk.end());
    for (const FrameId frame : java.frames) walk.push_back(to_site_(frame));
    const auto root = native_roots_.find(tid);
    if (java.cut.empty() && root != native_roots_.end()) {
      walk.insert(walk.end(), root->second.begin(), root->second.end());
    }
  }

 private:
  std::function<bool(const Site&)> is_java_;
  std::function<Site(FrameId)> to_site_;
  absl::flat_hash_map<std::uint32_t, std::vector<Site>> native_roots_;
};

}  // namespace jvmbpf
