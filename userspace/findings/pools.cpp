// Pools with no free member: of threads, or of things that threads borrow.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/profile/pool_name.h"
#include "userspace/profile/ranges.h"
#include "userspace/query/group.h"
#include "userspace/query/idle_filter.h"
#include "userspace/query/programs.h"

namespace jvmbpf {
namespace {

constexpr double kLeastWaitingThreads = 0.25;

// HikariCP, Commons Pool and DBCP, Tomcat's JDBC pool, c3p0, Agroal and Apache's HTTP clients.
constexpr const char* kBorrows =
    R"(\.(ConcurrentBag\.borrow|Generic(Keyed)?ObjectPool\.borrowObject|ConnectionPool\.(borrowConnection|waitAvailableHandler)|BasicResourcePool\.awaitAvailable|AbstractConnPool\.getPoolEntryBlocking|StrictConnPool\$1\.get)$)";
constexpr const char* kTakesPermit = R"(^java\.util\.concurrent\.Semaphore\.(try)?[aA]cquire)";
constexpr const char* kAwaitsThing =
    R"(^java\.util\.concurrent\.\w*(Queue|Deque)\.(take|poll)|ConditionObject\.await|^java\.lang\.Object\.wait)";
constexpr const char* kAwaitsResult = R"((Future\w*|ForkJoinTask|Promise)\.(get|join|await)\w*$)";
constexpr const char* kMeetsOthers = R"(^java\.util\.concurrent\.CyclicBarrier\.)";

std::optional<ThreadId> last_waker(const Profile& profile, const Sample& wait) {
  const auto wakers = profile.wakers_of(wait);
  return wakers.empty() || wakers.back().kind != WakerKind::kThread ? std::nullopt
                                                                    : wakers.back().thread;
}

// Those who give back are those who borrow, which tells a pool from a queue of work. Its consumers
// wake each other too, but while they take.
bool take_turns(const Selection& waits, const MarkedStacks& takes) {
  const Profile& profile = waits.profile;
  std::set<ThreadKey> waiters;
  for (const Sample* wait : waits.samples) waiters.insert(profile.key_of(wait->thread));
  const Selection by_each_other = waits.where([&](const Sample& wait) {
    const auto waker = last_waker(profile, wait);
    return waker && waiters.contains(profile.key_of(*waker)) &&
           !takes.has({.stack = profile.wakers_of(wait).back().stack});
  });
  return waiters.size() >= 3 && ratio(by_each_other.total, waits.total) >= 0.75;
}

class PoolRules {
 public:
  PoolRules(const RuleInput& input, std::vector<Finding>& findings)
      : input_(input), profile_(input.selection.profile), findings_(findings) {}

  void find_borrowed(const SelectedProcess& selected) {
    const Selection all = selected.own.where([&](const Sample& each) { return may_borrow(each); });
    for (const auto& [site, waits] :
         split_by(all, [&](const Sample& each) { return input_.own_code.site_of(each.stack); })) {
      if (ratio(waits.total, waits.duration) < kLeastWaitingThreads) continue;
      // A virtual thread has no waker, but is never kept idle.
      const Selection certain = waits.where([&](const Sample& wait) {
        return borrows_.has(wait) ||
               (takes_permit_.has(wait) && profile_.threads[raw(wait.thread)].virtual_id != 0);
      });
      if (ratio(certain.total, waits.total) < 0.5 && !take_turns(waits, awaits_thing_)) continue;
      auto members =
          input_.code_of_wakers(waits, [&](const Sample& each) { return may_borrow(each); });
      if (members.method.empty()) members = code_after_borrowing(selected, waits);
      Finding& found = add(selected, waits, members, "those that had one");
      found.title = fmt::format("Threads of {} wait in {} for a pool with no free member",
                                process_label(selected.process), site);
      found.frame_pattern = literal_pattern(site);
    }
  }

  void find_executors(const SelectedProcess& selected) {
    const auto pool_of = [&](ThreadId id) { return pool_name(profile_.threads[raw(id)].name); };
    const Selection all = selected.own.where([&](const Sample& each) {
      const auto waker = last_waker(profile_, each);
      return waker && awaits_result_.has(each) && pool_of(*waker) != pool_of(each.thread);
    });
    for (const auto& [pool, waits] :
         split_by(all, [&](const Sample& each) { return pool_of(*last_waker(profile_, each)); })) {
      std::set<ThreadKey> members;
      std::vector<TimeRange> waited;
      for (const Sample* wait : waits.samples) {
        members.insert(profile_.key_of(*last_waker(profile_, *wait)));
        waited.push_back(profile_.wakers_of(*wait).back().time);
      }
      merge_ranges(waited);
      std::uint64_t busy = 0;
      double meanwhile = 0, free_meanwhile = 0;
      for (const ThreadKey& member : members) {
        for (const Sighting& seen : input_.history().within(member, {waits.from, waits.to})) {
          const bool is_free = idle_.is_idle(*seen.sample);
          if (!is_free) busy += static_cast<std::uint64_t>(seen.weight);
          const TimeRange time{seen.time.from, std::max(seen.time.to, seen.time.from + 1)};
          const double part = seen.weight * ratio(overlap_with(waited, time), time.to - time.from);
          meanwhile += part;
          if (is_free) free_meanwhile += part;
        }
      }
      // Callers that wait for longer than the members work have stood in line.
      const std::uint64_t in_line = waits.total - std::min(waits.total, busy);
      if (!input_.history().is_whole() || in_line < busy / 2 || free_meanwhile >= 0.2 * meanwhile ||
          ratio(in_line, waits.duration) < kLeastWaitingThreads)
        continue;
      Finding& found =
          add(selected, waits,
              input_.code_of_wakers(waits, [&](const Sample& each) { return idle_.is_idle(each); }),
              "its " + counted(members.size(), "member"));
      found.title = fmt::format("Threads of {} wait for the pool {}, which has no free member",
                                process_label(selected.process), pool);
      found.cost = as_cost(in_line);
      found.frame_pattern = literal_pattern(input_.code_of(waits).method);
    }
  }

 private:
  [[nodiscard]] bool may_borrow(const Sample& sample) const {
    if (sample.state != ThreadState::kSleeping ||
        !(takes_permit_.has(sample) || awaits_thing_.has(sample)) || idle_.is_idle(sample) ||
        meets_others_.has(sample))
      return false;
    const auto wakers = profile_.wakers_of(sample);
    return wakers.empty() || wakers.front().kind != WakerKind::kLockHolder;
  }

  // With no wakers to go by: what others do under the method that borrows, or its caller.
  [[nodiscard]] FoundCode code_after_borrowing(const SelectedProcess& selected,
                                               const Selection& waits) const {
    std::vector<std::string_view> path = input_.own_code.path_of(waits.samples.front()->stack);
    for (int tries = 0; tries < 2 && !path.empty(); ++tries, path.pop_back()) {
      const MarkedStacks under{profile_, literal_pattern(path.back())};
      const Selection others = selected.own.where([&](const Sample& each) {
        return under.has(each) && each.state != ThreadState::kRunnable && !may_borrow(each);
      });
      if (ratio(others.total, others.duration) >= kLeastWaitingThreads)
        return input_.code_of(others);
    }
    return {};
  }

  Finding& add(const SelectedProcess& selected, const Selection& waits, const FoundCode& members,
               const std::string& who) {
    Finding& found = findings_.emplace_back(selected.finding("exhausted-pool", "", waits.total));
    found.evidence = "They waited " + describe_waiting(waits) + ".";
    if (!members.method.empty())
      found.evidence += fmt::format(" Meanwhile {} spent {:.0f}% of their time in {}.", who,
                                    100 * members.share, members.text);
    found.advice = "Make that work shorter, or the pool larger.";
    found.site = members.site;
    found.follows = true;
    return found;
  }

  const RuleInput& input_;
  const Profile& profile_;
  std::vector<Finding>& findings_;
  const IdleFilter idle_{profile_, input_.selection.view.mine};
  const MarkedStacks borrows_{profile_, kBorrows}, takes_permit_{profile_, kTakesPermit},
      awaits_thing_{profile_, kAwaitsThing}, awaits_result_{profile_, kAwaitsResult},
      meets_others_{profile_, kMeetsOthers};
};

}  // namespace

void find_exhausted_pools(const RuleInput& input, std::vector<Finding>& findings) {
  PoolRules rules{input, findings};
  for (const SelectedProcess& selected : input.processes) {
    rules.find_borrowed(selected);
    rules.find_executors(selected);
  }
}

}  // namespace jvmbpf
