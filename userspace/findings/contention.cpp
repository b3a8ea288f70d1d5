// Each lock that threads wait for.

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"

namespace jvmbpf {
namespace {

constexpr double kContendedShare = 0.10;  // Of one thread's time.

// A sample doesn't say which lock it is for. So a lock is known by its class, if the event has
// that, and by the methods that take it. Two methods take the same one if one was kept waiting by
// the other.
class LockNames {
 public:
  using Place = std::pair<std::string_view, std::string_view>;  // The class and the method.

  LockNames(const RuleInput& input, const Selection& waits)
      : input_(input), profile_(waits.profile) {
    std::map<Place, std::uint64_t> waited;
    for (const Sample* wait : waits.samples) waited[place_of(*wait)] += wait->weight;
    for (const auto& entry : waited) joined_.emplace(entry.first, entry.first);
    bool knows_holders = false;
    for (const Sample* wait : waits.samples) {
      for (const Waker& waker : profile_.wakers_of(*wait)) {
        if (waker.kind != WakerKind::kLockHolder || waker.stack == kEmptyStack) continue;
        knows_holders = true;
        const Place held{class_of(*wait), method_of(waker.stack)};
        if (joined_.contains(held)) join(place_of(*wait), held);
      }
    }
    // A special class is one lock. With no holders, a class's methods that would each be too little
    // are taken to share one.
    std::map<Place, Place> first_alike;
    for (const auto& entry : joined_) {
      const auto& [lock, method] = entry.first;
      if (!lock.empty() && !is_of_jdk(lock)) {
        join(entry.first, first_alike.try_emplace({lock, ""}, entry.first).first->second);
      } else if (!lock.empty() && !knows_holders &&
                 ratio(waited[entry.first], waits.duration) < kContendedShare) {
        const Place alike{lock, method.substr(0, method.rfind('.'))};
        join(entry.first, first_alike.try_emplace(alike, entry.first).first->second);
      }
    }
  }

  Place lock_of(const Sample& wait) { return root_of(place_of(wait)); }

  [[nodiscard]] std::string_view class_of(const Sample& wait) const {
    if (input_.selection.event().leaf != LeafKind::kClass || wait.stack == kEmptyStack) return {};
    return profile_.frames[profile_.stacks[raw(wait.stack)].frame].name;
  }

  // A library's lock is one lock, whichever of the user's methods calls it.
  std::string_view method_of(StackId stack) {
    const auto [known, is_new] = methods_.try_emplace(stack);
    if (!is_new) return known->second;
    for (StackId id = stack; id != kEmptyStack; id = profile_.stacks[raw(id)].parent) {
      const Frame frame = profile_.frames[profile_.stacks[raw(id)].frame];
      if (is_written_outside_jdk(frame)) return known->second = frame.name;
    }
    return known->second = input_.own_code.site_of(stack);
  }

 private:
  Place place_of(const Sample& wait) { return {class_of(wait), method_of(wait.stack)}; }
  Place root_of(Place place) {
    for (Place* parent = &joined_.at(place); *parent != place; parent = &joined_.at(place))
      place = *parent = joined_.at(*parent);
    return place;
  }
  void join(const Place& one, const Place& other) {
    const Place root = root_of(other);
    joined_.at(root_of(one)) = root;
  }

  const RuleInput& input_;
  const Profile& profile_;
  absl::flat_hash_map<StackId, std::string_view> methods_;
  std::map<Place, Place> joined_;  // Leads to the one that stands for them all.
};

// "ReentrantLock" for the class that threads queue on, which is a part of it.
std::string_view short_name(std::string_view lock) {
  constexpr std::string_view kPackage = "java.util.concurrent.locks.";
  if (!lock.starts_with(kPackage)) return lock;
  lock.remove_prefix(kPackage.size());
  return lock.substr(0, lock.find('$'));
}

Finding contention_of(const RuleInput& input, const SelectedProcess& selected,
                      const Selection& waits, LockNames& names) {
  constexpr std::size_t kMostPatterns = 4;
  const auto methods = largest_first(
      group_by(waits, [&](const Sample& each) { return names.method_of(each.stack); }));
  const std::string_view lock = names.class_of(*waits.samples.front());
  const std::string_view method = methods.front().key;
  Finding found = selected.finding("contention", "", waits.total);
  found.title = fmt::format("Threads of {} wait for {}{}{}", process_label(selected.process),
                            lock.empty() ? "the lock" : short_name(lock),
                            method.empty() ? "" : " in ", method);
  if (ratio(methods.front().value, waits.total) < 0.9)
    found.title += " and " + counted(methods.size() - 1, "other method");
  found.evidence = "They waited " + describe_waiting(waits) + ".";
  if (const FoundCode code = input.code_of(waits); !code.method.empty()) {
    found.evidence += fmt::format(" {:.0f}% of that was in {}.", 100 * code.share, code.site);
    found.site = code.site;
  }
  const FoundCode held_by = input.code_of_wakers(waits, [](const Sample&) { return false; });
  found.evidence += held_by.as_holder();
  found.advice = "Hold the lock for less time, or split it.";
  std::vector<std::string> patterns;
  for (const auto& each : std::span{methods}.first(std::min(methods.size(), kMostPatterns)))
    patterns.push_back(literal_pattern(each.key));
  const bool class_tells = !lock.empty() && (!is_of_jdk(lock) || method.empty());
  found.frame_pattern = class_tells ? literal_pattern(lock) : absl::StrJoin(patterns, "|");
  found.follows = !held_by.method.empty();
  found.explains = {"locking", "thread-switches"};
  return found;
}

}  // namespace

void find_contention(const RuleInput& input, std::vector<Finding>& findings) {
  const Profile& profile = input.selection.profile;
  const MarkedStacks at_gil{profile, literal_pattern(kGilFrame)};  // It has a rule of its own.
  for (const SelectedProcess& selected : input.processes) {
    const Selection all = selected.own.where(
        [&](const Sample& each) { return waits_for_lock(profile, each) && !at_gil.has(each); });
    if (ratio(all.total, all.duration) < kContendedShare) continue;
    LockNames names{input, all};
    for (const auto& [lock, waits] :
         split_by(all, [&](const Sample& each) { return names.lock_of(each); })) {
      if (ratio(waits.total, waits.duration) >= kContendedShare)
        findings.push_back(contention_of(input, selected, waits, names));
    }
  }
}

}  // namespace jvmbpf
