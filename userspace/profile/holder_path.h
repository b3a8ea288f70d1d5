#pragma once

#include "userspace/profile/profile.h"

// The labels that `-e live,holders` gives its samples. Waits for locks get the first too.
namespace jvmbpf {

constexpr const char* kLabelHolder = "holder";           // The root, or kUnknownHolder.
constexpr const char* kLabelHolderPath = "holder_path";  // The classes from there to the object.
constexpr const char* kHolderPathSeparator = " > ";
constexpr const char* kUnknownHolder = "[holder unknown]";

inline bool has_heap_holders(const Profile& profile) {
  const auto live = profile.event_of(Quantity::kLiveHeap);
  return live && std::ranges::any_of(profile.samples, [&](const Sample& each) {
           return each.event == *live && profile.labels[raw(each.labels)].contains(kLabelHolder);
         });
}

}  // namespace jvmbpf
