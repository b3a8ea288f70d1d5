#include "userspace/runtimes/hotspot/agent/agent_link.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>

#include "base/careful_io.h"
#include "base/clock.h"
#include "base/file.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"
#include "userspace/runtimes/hotspot/attach/attach.h"
#include "userspace/system/memory_limit.h"
#include "userspace/system/procfs.h"

namespace jvmbpf {
namespace {

constexpr Nanos kAgentStartLimit = 60 * kSecond;  // Without publishing anything.
constexpr Nanos kLongestAgentStart = 1200 * kSecond;
// With less than this left in its cgroup, a JVM gets back what the agent can give.
constexpr std::uint64_t kLeastMemoryLeft = 6 << 20;
constexpr int kLoadAttempts = 8;  // Spread over 13 s.
constexpr std::array kEventRecords{channel::RecordType::kSurvivors, channel::RecordType::kTick,
                                   channel::RecordType::kApiSpan};
constexpr std::size_t kMaxWaitingRecordBytes = 16 << 20;

// How far a process's CLOCK_MONOTONIC is ahead of the machine's.
Nanos time_namespace_offset(const std::string& path) {
  const auto text = read_file(path);
  if (!text) return 0;
  char* rest = nullptr;
  const Nanos seconds =
      std::strtoll(text->c_str() + std::min(text->find(' '), text->size()), &rest, 10);
  return seconds * kSecond + std::strtoll(rest, nullptr, 10);
}

std::uint64_t count_threads(Pid pid) {
  const auto status = read_file(proc_path(pid, "status"));
  return status ? number_after(*status, "Threads:").value_or(0) : 0;
}

Result<void> check_memory(const std::string& cgroup, std::uint64_t needed) {
  const std::uint64_t left = memory_left(cgroup, needed);
  if (left >= needed) return {};
  return Error{
      fmt::format("its cgroup has {} MB of memory left, and the agent needs {} MB for this",
                  left >> 20, needed >> 20),
      ENOMEM}
      .with_hint("raise the cgroup's limit");
}

// A JVM listens a little before it can take an agent. It then says so, or reports a success.
bool may_load_later(const std::string& reply) {
  return reply.find("live phase") != std::string::npos || reply == "0\n0\n" ||
         reply == "0\nreturn code: 0\n";
}

Result<void> ensure_agent(Pid pid, const AgentOptions& options, const std::stop_token& stop) {
  if (!options.may_load || has_agent(pid)) return {};
  for (int attempt = 1;; ++attempt) {
    TRY_VALUE(reply, load_agent(pid, options.attach_disabled, stop));
    if (has_agent(pid)) return {};
    if (attempt == kLoadAttempts || !may_load_later(reply)) {
      std::string said =
          absl::StrReplaceAll(reply.substr(reply.find('\n') + 1, 300), {{"\n", " "}});
      absl::StripAsciiWhitespace(&said);
      if (said.empty()) said = "it gave no reason, as JDK 8 does when dlopen fails";
      return Error{"it did not load the agent: " + said};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{50 << attempt});
    if (stop.stop_requested()) return Error{"the recording ended first", ECANCELED};
  }
}

}  // namespace

struct AgentLink::Connection {
  AgentChannel channel;
  std::string memory_cgroup;
  std::uint64_t threads = 0;  // At the start.
  Nanos next_memory_check = 0;
  AgentFeed feed;
  std::uint32_t lost_code = 0;
  Nanos whole_until = 0;
  struct Records {
    std::vector<std::string> bodies;
    std::size_t bytes = 0;
  };
  std::map<channel::RecordType, Records> event_records{};
  std::uint64_t dropped_records = 0;

  void add(channel::RecordType type, std::string_view body) {
    if (std::ranges::count(kEventRecords, type) == 0) return feed.add(type, body);
    Records& records = event_records[type];
    records.bytes += sizeof(std::string) + body.size();
    if (records.bytes <= kMaxWaitingRecordBytes) {
      records.bodies.emplace_back(body);
    } else {
      ++dropped_records;
    }
  }

  Result<void> watch_memory() {
    if (now() < next_memory_check) return {};
    constexpr std::uint64_t kPlenty = 64 << 20, kEnoughForLongestPause = 4 * kPlenty;
    const std::uint64_t left = memory_left(memory_cgroup, kEnoughForLongestPause);
    // Naming every method takes megabytes in a few hundredths of a second.
    const bool is_starting = channel.state() != channel::State::kOn;
    const auto pause = static_cast<Nanos>(left >= kPlenty ? 500 * (left / kPlenty)
                                          : is_starting   ? 0
                                                          : 100);
    next_memory_check = now() + pause * kMillisecond;
    if (left >= kLeastMemoryLeft) return {};
    channel.turn_off();
    return Error{fmt::format("its cgroup came within {} MB of its memory limit, so the agent was "
                             "turned off, and its events ended there",
                             kLeastMemoryLeft >> 20),
                 ENOMEM};
  }

  Result<void> read() {
    const Nanos start = now();
    TRY(channel.drain([&](channel::RecordType type, std::string_view body) { add(type, body); }));
    // Some code may have been replaced unseen. The agent will publish what is still there.
    const std::uint32_t lost = channel.control().lost_code;
    if (std::exchange(lost_code, lost) != lost) feed.code.unload_all(whole_until);
    whole_until = start;
    return watch_memory();
  }
};

struct AgentLink::Handover {
  std::mutex mutex;
  std::optional<Result<std::unique_ptr<Connection>>> result;
};

Result<std::unique_ptr<AgentLink::Connection>> AgentLink::connect(Pid pid,
                                                                  const AgentOptions& options,
                                                                  const std::stop_token& stop) {
  const std::string cgroup = memory_cgroup_of(pid);
  const std::uint64_t threads = count_threads(pid);
  TRY(check_memory(cgroup, options.request.memory_needed(threads)));
  TRY(ensure_agent(pid, options, stop));
  TRY_VALUE(opened, AgentChannel::open(pid, options.request));
  TRY_VALUE(process, open_directory(proc_path(pid, "")));
  std::unique_ptr<Connection> connection{
      new Connection{.channel = std::move(opened), .memory_cgroup = cgroup, .threads = threads}};
  connection->feed.clock_offset = time_namespace_offset(proc_path(pid, "timens_offsets")) -
                                  time_namespace_offset("/proc/self/timens_offsets");
  const Nanos began = now();
  std::uint64_t published = 0;
  for (Nanos deadline = began + kAgentStartLimit; now() < deadline;) {
    if (const std::uint64_t head = connection->channel.control().head;
        std::exchange(published, head) != head) {
      deadline = std::min(now() + kAgentStartLimit, began + kLongestAgentStart);
    }
    if (stop.stop_requested()) return Error{"the recording ended first", ECANCELED};
    if (!read_link_carefully(process.get(), "exe")) return Error{"it has exited", ESRCH};
    const auto state = connection->channel.state();
    if (state == channel::State::kBusy) {
      return Error{"another release of jvmbpf is using its agent", EBUSY};
    }
    TRY(connection->read());
    if (state == channel::State::kOn) return connection;
    if (state && state != channel::State::kStarting) return Error{"its agent could not start"};
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  }
  return Error{"its agent did not start in time"};
}

AgentLink::AgentLink(Pid pid, AgentOptions options)
    : request_(options.request), handover_(std::make_shared<Handover>()) {
  // Detached, because even reading /proc can block for as long as the process likes.
  std::thread{[pid, options, handover = handover_, stop = stop_.get_token()] {
    ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), 0);  // Not the reader's.
    auto result = connect(pid, options, stop);
    const std::lock_guard lock{handover->mutex};
    handover->result = std::move(result);
  }}.detach();
}

AgentLink::~AgentLink() { stop_.request_stop(); }

void AgentLink::poll() {
  if (failure_) return;
  if (!connection_) {
    const std::lock_guard lock{handover_->mutex};
    auto& result = handover_->result;
    if (!result) return;
    if (!*result) {
      failure_ = result->error();
      return;
    }
    connection_ = std::move(**result);
  }
  if (const auto read = connection_->read(); !read) failure_ = read.error();
  const auto& control = connection_->channel.control();
  connection_->feed.code_is_complete =
      (control.granted & channel::kCompiledCode) != 0 && control.lost_code == 0;
}

void AgentLink::ask_for_class(std::string_view name) {
  if (connection_) connection_->channel.ask_for_class(name);
}

void AgentLink::ask_for_pause(Nanos longest) {
  if (connection_) connection_->channel.ask_for_pause(longest);
}

void AgentLink::ask_for_all_stacks() {
  if (!connection_ || failure_) return;
  request_.stacks = AgentStacks::kAll;
  const std::uint64_t needed = request_.memory_needed(connection_->threads);
  if (const auto fits = check_memory(connection_->memory_cgroup, needed); !fits) {
    failure_ = fits.error();
    return connection_->channel.turn_off();
  }
  connection_->channel.add_wanted(request_.all_bits());
}

AgentFeed* AgentLink::feed() { return connection_ ? &connection_->feed : nullptr; }

bool AgentLink::answers_signals() const {
  if (!connection_ || failure_) return false;
  const auto& control = connection_->channel.control();
  const std::uint32_t answers = request_.all_bits() & (channel::kAnswers | channel::kAudits);
  // In this order, since the agent leaves kOn before it grants more.
  return (control.granted & answers) != 0 && connection_->channel.state() == channel::State::kOn &&
         (control.conditions & channel::kSignalTaken) == 0;
}

bool AgentLink::shares_signal() const {
  return connection_ && (connection_->channel.control().conditions & channel::kSignalShared) != 0;
}

const channel::Control* AgentLink::control() const {
  return connection_ && !failure_ ? &connection_->channel.control() : nullptr;
}

std::vector<std::string> AgentLink::take_records(channel::RecordType type) {
  if (!connection_) return {};
  return std::exchange(connection_->event_records[type], {}).bodies;
}

std::vector<std::string> AgentLink::notes() const {
  std::vector<std::string> notes;
  if (!connection_) return notes;
  const auto& control = connection_->channel.control();
  const bool has_all_stacks = request_.stacks == AgentStacks::kAll;
  if (has_all_stacks && (control.granted & (channel::kAnswers | channel::kAudits)) == 0) {
    notes.emplace_back("the agent cannot use AsyncGetCallTrace in this JVM");
  }
  if ((control.conditions & channel::kSignalTaken) != 0) {
    notes.emplace_back("the program took over SIGURG, so the agent stopped answering");
  }
  if ((control.conditions & channel::kMethodIdsCapped) != 0) {
    notes.push_back(fmt::format(
        "the agent stopped naming methods at {}, since the JVM never frees a method's id",
        channel::kMaxMethodIds));
  } else if ((control.granted & (channel::kAnswers | channel::kCompiledCode)) ==
             channel::kAnswers) {
    notes.emplace_back(
        "the agent has no map of compiled code, since asking for one can crash JDK 8 before 8u382");
  }
  if ((control.conditions & channel::kNamesDelayed) != 0) {
    notes.emplace_back(
        "JDK 8 is slow to give methods ids, so the agent named some new classes late");
  }
  for (const auto& [flag, event] : {std::pair{channel::kAllocationsThinned, "malloc"},
                                    {channel::kHeapThinned, "alloc"},
                                    {channel::kLocksThinned, "lock"},
                                    {channel::kExceptionsThinned, "exceptions"}}) {
    if ((control.conditions & flag) == 0) continue;
    notes.push_back(fmt::format(
        "-e {} had so much to record that it was sampled less often for a while; the samples are "
        "weighted, so totals hold",
        event));
  }
  if ((control.conditions & channel::kParksUnseen) != 0) {
    notes.emplace_back(
        "-e lock misses some waits, since Unsafe.park or Object.wait can't be hooked in this JVM");
  }
  if (connection_->dropped_records != 0) {
    notes.push_back(fmt::format("{} of the agent's records came faster than they could be used",
                                connection_->dropped_records));
  }
  if (const std::uint32_t lost = control.lost_answers; lost != 0) {
    notes.push_back(fmt::format("{} of the agent's answers did not fit into its ring", lost));
  }
  if (connection_->feed.over_budget()) {
    notes.emplace_back("the agent published more names or code than jvmbpf keeps for one JVM");
  }
  return notes;
}

}  // namespace jvmbpf
