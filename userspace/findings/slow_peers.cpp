// Other servers whose answers threads wait for.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "userspace/findings/rule.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/group.h"
#include "userspace/query/programs.h"
#include "userspace/query/wait_parts.h"

namespace jvmbpf {
namespace {

constexpr const char* kReadsSocket =
    R"(^(sun\.nio\.ch\.(NioSocketImpl|SocketChannelImpl)\.(park|implRead|read)|java\.net\.SocketInputStream\.socketRead0)$)";
constexpr const char* kAwaitsAnySocket = "^(do_epoll_wait|ep_poll|epoll_p?wait2?)$";
constexpr const char* kListens = R"((?i)subscribe$|PubSub\.|\.listen$|KafkaConsumer\.poll$)";
constexpr std::string_view kUnnamedPeer = "a peer";

class PeerNames {
 public:
  explicit PeerNames(const RuleInput& input)
      : profile_(input.selection.profile),
        is_io_(input.selection.event().quantity == Quantity::kIoTime),
        has_own_code_(profile_.stacks.size()) {
    for (std::size_t id = 1; id < has_own_code_.size(); ++id) {
      const auto& node = profile_.stacks[id];
      has_own_code_[id] = has_own_code_[raw(node.parent)] || input.own_code.contains(node.frame);
    }
    for (const Span& span : profile_.spans) {
      if (span.kind == kSpanRequest) servers_.insert(span.process);
    }
  }

  // Empty unless the sample is such a wait. An event loop's is for any work, and outside a request
  // a thread may only listen, as a library's own do.
  [[nodiscard]] std::string_view of(const Sample& sample) const {
    const bool is_for_request = profile_.labels[raw(sample.labels)].contains(kLabelRequest);
    const bool may_ask =
        is_for_request || (!servers_.contains(profile_.process_of(sample)) &&
                           has_own_code_[raw(sample.stack)] && !listens_.has(sample));
    if (sample.state != ThreadState::kSleeping || sample.stack == kEmptyStack || !may_ask ||
        awaits_any_.has(sample))
      return {};
    if (is_io_) {
      const std::string_view leaf = profile_.frames[profile_.stacks[raw(sample.stack)].frame].name;
      return is_for_request && !leaf.starts_with('/') && leaf.find(':') != std::string_view::npos
                 ? leaf
                 : "";
    }
    const auto wakers = profile_.wakers_of(sample);
    if (!wakers.empty() && wakers.back().kind != WakerKind::kTimer)
      return peer_of(profile_, wakers.back());
    return is_for_request && reads_socket_.has(sample) ? kUnnamedPeer : "";
  }

 private:
  const Profile& profile_;
  bool is_io_;
  std::vector<bool> has_own_code_;  // By StackId.
  std::set<ProcessId> servers_;
  const MarkedStacks reads_socket_{profile_, kReadsSocket}, awaits_any_{profile_, kAwaitsAnySocket},
      listens_{profile_, kListens};
};

// Of those that have a true length, weighed by it.
Nanos usual_length(const Selection& waits) {
  double sum = 0, weight = 0;
  for (const Sample* wait : waits.samples) {
    const auto wakers = waits.profile.wakers_of(*wait);
    if (wakers.empty() && wait->seen_after_us != 0) continue;
    sum += static_cast<double>(wait->weight) *
           static_cast<double>(wakers.empty() ? wait->duration
                                              : wakers.back().time.to - wakers.back().time.from);
    weight += static_cast<double>(wait->weight);
  }
  return weight > 0 ? static_cast<Nanos>(std::min(sum / weight, 1e17)) : 0;
}

}  // namespace

void find_slow_peers(const RuleInput& input, std::vector<Finding>& findings) {
  constexpr double kLeastWaitingThreads = 0.25;
  constexpr Nanos kSlowAnswer = 10 * kMillisecond;
  const PeerNames peers{input};
  for (const SelectedProcess& selected : input.processes) {
    const Selection all =
        selected.own.where([&](const Sample& each) { return !peers.of(each).empty(); });
    for (const auto& [peer, waits] :
         split_by(all, [&](const Sample& each) { return peers.of(each); })) {
      const Nanos length = usual_length(waits);
      if (ratio(waits.total, waits.duration) < kLeastWaitingThreads ||
          (length != 0 && length < kSlowAnswer))
        continue;
      const FoundCode code = input.code_of(waits);
      Finding& found = findings.emplace_back(selected.finding("slow-peer", "", waits.total));
      found.title =
          fmt::format("Threads of {} wait for {} to answer", process_label(selected.process), peer);
      found.evidence =
          fmt::format("They waited {}{}. {:.0f}% of that was in {}.", describe_waiting(waits),
                      length != 0 ? ", for about " + format_duration(length) + " at a time" : "",
                      100 * code.share, code.text);
      found.advice = peer == kUnnamedPeer ? "-e io names the peer."
                                          : "Look at that server, or ask it less often.";
      found.site = code.site;
      found.frame_pattern = literal_pattern(code.method);
    }
  }
}

}  // namespace jvmbpf
