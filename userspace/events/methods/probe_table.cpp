#include "userspace/events/methods/probe_table.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "symbolizer/jit/java_names.h"
#include "userspace/runtimes/hotspot/agent/agent_channel.h"

namespace jvmbpf {
namespace {

// A reported call costs its thread a stack walk. Each power of two has its own allowance, so a
// flood of quick calls never crowds out a slow one.
constexpr Nanos kTimePerShortCall = kMillisecond;
constexpr Nanos kTimePerLongCall = 200 * kMicrosecond;
constexpr std::size_t kFirstLongBit = 20;  // About 1 ms.
constexpr Nanos kAllowanceSavedFor = 2 * kSecond;

std::string table_text(const char (&text)[method_table::kTextSize]) {
  const std::string copy{text, sizeof(text)};
  return copy.substr(0, copy.find('\0'));
}

// The JVM's owner can write in the table at any time.
std::string name_at(const method_table::Header& header, std::uint32_t offset) {
  constexpr std::size_t kLongestName = 2 << 16;
  const std::string_view rest = std::string_view{header.names, sizeof(header.names)}.substr(
      std::min(offset, method_table::kNameBytes), kLongestName);
  return from_modified_utf8(std::string{rest.substr(0, rest.find('\0'))});
}

}  // namespace

Result<ProbeTable> ProbeTable::open(Pid pid, std::span<const EventRequest> events,
                                    bool may_deoptimise) {
  TRY_VALUE(file, open_agent_memory(pid, method_table::kName, method_table::kSize));
  TRY_VALUE(memory,
            MappedMemory::map(file.get(), sizeof(method_table::Header), PROT_READ | PROT_WRITE));
  ProbeTable table{pid, std::move(file), std::move(memory)};
  method_table::Header& header = table.header();
  std::uint32_t count = 0;
  std::uint32_t used = 0;
  for (const EventRequest& event :
       events.first(std::min<std::size_t>(events.size(), method_table::kMaxPatterns))) {
    method_table::Pattern& pattern = header.patterns[count++];
    const std::string text = to_modified_utf8(event.name.substr(kMethodEventPrefix.size()));
    if (text.size() + 1 >= method_table::kPatternBytes - used) {
      return Error{"the names of the methods are too long together"}.with_hint(
          "shorten them with *");
    }
    text.copy(header.pattern_texts + used, text.size());
    pattern.text = used;
    used += static_cast<std::uint32_t>(text.size() + 1);
    pattern.min = event.min.value_or(0);
  }
  table.add_allowance();
  header.may_deoptimise = may_deoptimise ? 1 : 0;
  header.pattern_count = count;
  return table;
}

std::string ProbeTable::problem() const { return table_text(header().problem); }

void ProbeTable::add_allowance() {
  const Nanos time = now() / kTimePerShortCall * kTimePerShortCall;
  const Nanos elapsed = std::min(time - std::exchange(allowed_until_, time), kAllowanceSavedFor);
  for (std::size_t bit = 0; bit < std::size(header().allowance); ++bit) {
    const Nanos per_call = bit < kFirstLongBit ? kTimePerShortCall : kTimePerLongCall;
    const std::int64_t most = kAllowanceSavedFor / per_call;
    const std::int64_t left = std::clamp(header().allowance[bit].load(), -most, most);
    header().allowance[bit] += std::min(elapsed / per_call, most - left);
  }
}

void ProbeTable::follow() {
  using method_table::MethodState;
  add_allowance();
  const std::size_t count = std::min(header().method_count.load(), method_table::kMaxMethods);
  while (methods_.size() < count) {
    const method_table::Method& method = header().methods[methods_.size()];
    methods_.push_back(
        {.pid = pid_,
         .slot = methods_.size(),
         .name = name_at(header(), method.name),
         .descriptor = name_at(header(), method.descriptor),
         .patterns = method.patterns,
         .compilations_seen = (conditions() & method_table::kCompilationsUnseen) == 0});
  }
  for (std::size_t slot = 0; slot < methods_.size(); ++slot) {
    const method_table::Method& method = header().methods[slot];
    MethodTimes& times = methods_[slot];
    times.probed = method.state == MethodState::kProbed;
    if (method.state == MethodState::kFailed) times.problem = table_text(method.problem);
    times.probe_cost = header().probe_cost;
    if (!times.compiled && method.compiled != 0) {
      read_counts_of(slot);
      times.compiled = true;
    }
  }
}

void ProbeTable::read_counts() {
  for (std::size_t slot = 0; slot < methods_.size(); ++slot) read_counts_of(slot);
}

// Through the file, since reading a mapping would give every untouched page memory.
void ProbeTable::read_counts_of(std::size_t slot) {
  MethodTimes& times = methods_[slot];
  times.calls = {};
  times.time = times.thrown = times.unreported = 0;
  method_table::Stripe stripe;
  for (std::size_t index = 0; index < method_table::kStripes; ++index) {
    const auto read = [&](std::size_t size) {
      const auto offset = static_cast<off_t>(method_table::stripe_offset(slot, index));
      return ::pread(file_.get(), &stripe, size, offset) == static_cast<ssize_t>(size);
    };
    if (!read(sizeof(stripe.time)) || stripe.time == 0 || !read(sizeof(stripe))) continue;
    times.time += stripe.time;
    times.thrown += stripe.thrown;
    times.unreported += stripe.unreported;
    for (std::size_t bucket = 0; bucket < method_table::kBuckets; ++bucket) {
      if (stripe.calls[bucket] != 0) times.calls.buckets[bucket] += stripe.calls[bucket];
    }
  }
  if (!times.compiled) times.before_compiled = times.calls;
}

}  // namespace jvmbpf
