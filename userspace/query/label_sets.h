#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <tuple>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// Adds labels to the samples of a Profile, which it borrows.
class LabelSets {
 public:
  explicit LabelSets(Profile& profile) : profile_(profile) {}

  // A label that the sample has already stays. The texts must outlive this object.
  void add(Sample& sample, std::string_view key, std::string_view value) {
    if (value.empty()) return;
    const auto [entry, added] = known_.try_emplace({sample.labels, key, value}, sample.labels);
    if (added) {
      Labels labels = profile_.labels[raw(sample.labels)];
      if (labels.emplace(key, value).second) {
        entry->second = static_cast<LabelsId>(profile_.labels.size());
        profile_.labels.push_back(std::move(labels));
      }
    }
    sample.labels = entry->second;
  }

 private:
  Profile& profile_;
  absl::flat_hash_map<std::tuple<LabelsId, std::string_view, std::string_view>, LabelsId> known_;
};

}  // namespace jvmbpf
