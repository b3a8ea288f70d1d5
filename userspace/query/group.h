#pragma once

// A selection's samples, by any key.

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "userspace/profile/numbering.h"
#include "userspace/query/selection.h"

namespace jvmbpf {

template <typename Key>
struct Group {
  Key key;
  const Sample* first = nullptr;
  const Sample* last = nullptr;
  std::uint64_t samples = 0;
  std::uint64_t value = 0;  // In the selection's unit.
};

template <typename KeyOf>
using KeyFrom = std::decay_t<std::invoke_result_t<KeyOf, const Sample&>>;

// In the order of their first samples.
template <typename KeyOf>
std::vector<Group<KeyFrom<KeyOf>>> group_by(const Selection& selection, const KeyOf& key_of) {
  Numbering<KeyFrom<KeyOf>> keys;
  std::vector<Group<KeyFrom<KeyOf>>> groups;
  for (const Sample* sample : selection.samples) {
    const std::uint32_t number = keys(key_of(*sample));
    if (number == groups.size()) groups.push_back({keys[number], sample});
    groups[number].last = sample;
    groups[number].samples += sample->count;
    groups[number].value += selection.value(*sample);
  }
  return groups;
}

// Equal ones go by their keys.
template <typename Key>
std::vector<Group<Key>> largest_first(std::vector<Group<Key>> groups) {
  std::ranges::sort(groups, [](const Group<Key>& a, const Group<Key>& b) {
    return std::tie(b.value, a.key) < std::tie(a.value, b.key);
  });
  return groups;
}

// As group_by(), for groups that are to be asked more.
template <typename KeyOf>
std::map<KeyFrom<KeyOf>, Selection> split_by(const Selection& selection, const KeyOf& key_of) {
  const Selection empty = selection.emptied();
  std::map<KeyFrom<KeyOf>, Selection> parts;
  for (const Sample* sample : selection.samples) {
    parts.try_emplace(key_of(*sample), empty).first->second.add(sample);
  }
  return parts;
}

// Keys.
inline auto by_process(const Profile& profile) {
  return [&profile](const Sample& sample) { return profile.process_of(sample); };
}
// `name_of` takes a ThreadId, and is asked once for each thread.
template <typename NameOf>
auto by_name_of_thread(const Profile& profile, const NameOf& name_of) {
  std::vector<std::string> names;
  names.reserve(profile.threads.size());
  for (std::uint32_t id = 0; id < profile.threads.size(); ++id)
    names.push_back(name_of(ThreadId{id}));
  return [names = std::move(names)](const Sample& sample) -> const std::string& {
    return names[raw(sample.thread)];
  };
}

}  // namespace jvmbpf
