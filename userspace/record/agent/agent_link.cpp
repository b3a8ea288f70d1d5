#include "userspace/record/agent/agent_link.h"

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
#include "userspace/record/agent/agent_channel.h"
#include "userspace/record/agent/attach.h"

namespace jvmbpf {
namespace {

constexpr Nanos kAgentStartLimit = 60 * kSecond;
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

  Result<void> read() {
    const Nanos start = now();
    TRY(channel.drain([&](channel::RecordType type, std::string_view body) { add(type, body); }));
    // Some code may have been replaced unseen. The agent will publish what is still there.
    const std::uint32_t lost = channel.control().lost_code;
    if (std::exchange(lost_code, lost) != lost) feed.code.unload_all(whole_until);
    whole_until = start;
    return {};
  }
};

struct AgentLink::Handover {
  std::mutex mutex;
  std::optional<Result<std::unique_ptr<Connection>>> result;
};

Result<std::unique_ptr<AgentLink::Connection>> AgentLink::connect(Pid pid,
                                                                  const AgentOptions& options,
                                                                  const std::stop_token& stop) {
  TRY(ensure_agent(pid, options, stop));
  TRY_VALUE(opened, AgentChannel::open(pid, options.request));
  TRY_VALUE(process, open_directory(proc_path(pid, "")));
  std::unique_ptr<Connection> connection{new Connection{.channel = std::move(opened)}};
  connection->feed.clock_offset = time_namespace_offset(proc_path(pid, "timens_offsets")) -
                                  time_namespace_offset("/proc/self/timens_offsets");
  for (const Nanos deadline = now() + kAgentStartLimit; now() < deadline;) {
    if (stop.stop_requested()) return Error{"the recording ended first", ECANCELED};
    if (!read_link_carefully(process.get(), "exe")) return Error{"it has exited", ESRCH};
    const auto state = connection->channel.state();
    TRY(connection->read());
    if (state == channel::State::kOn) return connection;
    if (state && state != channel::State::kStarting) return Error{"its agent could not start"};
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  }
  return Error{"its agent did not start in time"};
}

AgentLink::AgentLink(Pid pid, AgentOptions options) : handover_(std::make_shared<Handover>()) {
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

AgentFeed* AgentLink::feed() { return connection_ ? &connection_->feed : nullptr; }

bool AgentLink::answers_signals() const {
  if (!connection_ || failure_) return false;
  const auto& control = connection_->channel.control();
  return connection_->channel.state() == channel::State::kOn &&
         (control.granted & channel::kAnswers) != 0 &&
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
  if ((control.granted & channel::kAnswers) == 0) {
    notes.emplace_back("the agent cannot use AsyncGetCallTrace in this JVM");
  }
  if ((control.conditions & channel::kSignalTaken) != 0) {
    notes.emplace_back("the program took over SIGURG, so the agent stopped answering");
  }
  if ((control.conditions & channel::kMethodIdsCapped) != 0) {
    notes.push_back(fmt::format(
        "the agent stopped naming methods at {}, since the JVM never frees a method's id",
        channel::kMaxMethodIds));
  } else if ((control.granted & channel::kCompiledCode) == 0) {
    notes.emplace_back(
        "the agent has no map of compiled code, since asking for one can crash JDK 8 before 8u382");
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
    notes.emplace_back("-e lock has only monitors, since Unsafe.park can't be hooked in this JVM");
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
