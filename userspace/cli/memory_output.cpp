#include "userspace/cli/memory_output.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/units.h"
#include "userspace/profile/memory_owners.h"
#include "userspace/views/layout.h"

namespace jvmbpf {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::int64_t growth_of(const ProcessLedger& process, std::string_view name) {
  return process.first ? static_cast<std::int64_t>(process.last.of(name) - process.first->of(name))
                       : 0;
}

std::string signed_size(std::int64_t bytes) {
  return bytes == 0 ? "" : (bytes > 0 ? "+" : "-") + format_size(std::abs(bytes));
}

template <typename Amounts>
auto by_size(const Amounts& amounts) {
  std::vector<std::pair<std::string_view, std::uint64_t>> sorted{amounts.begin(), amounts.end()};
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& each) { return each.second; });
  return sorted;
}

void add_part_rows(const ProcessLedger& process, std::string_view name, Table& rows) {
  constexpr std::size_t kShown = 4;
  if (!process.last.parts.contains(name)) return;
  auto before = process.first ? process.first->parts : decltype(Ledger::parts){};
  const auto parts = by_size(process.last.parts.at(name));
  for (const auto& [part, bytes] : std::span{parts}.first(std::min(parts.size(), kShown))) {
    if (bytes < process.last.rss / 200) break;
    const auto growth = static_cast<std::int64_t>(bytes - before[name][std::string{part}]);
    rows.push_back({format_size(bytes), "", signed_size(growth), "  " + std::string{part}});
  }
}

std::string owner_table(const ProcessLedger& process) {
  const Ledger& ledger = process.last;
  Table rows{{"resident", "share", "grew", "owner"}};
  for (const auto& [name, bytes] : by_size(ledger.owners)) {
    std::string text{name};
    if (ledger.committed.contains(name))
      text += fmt::format(" ({} committed)", format_size(ledger.committed.at(name)));
    if (name == owner::kMappedAgain)
      text += " (pages that are counted above, and take no more memory)";
    rows.push_back({format_size(bytes), format_percent(bytes, ledger.rss),
                    signed_size(growth_of(process, name)), text});
    add_part_rows(process, name, rows);
  }
  for (auto& row : rows) {
    if (!process.first) row.erase(row.begin() + 2);
  }
  return format_table(rows);
}

std::string limit_lines(const ProcessLedger& process) {
  std::string text;
  if (process.last.swap != 0)
    text += fmt::format("Another {} is in swap.\n", format_size(process.last.swap));
  if (const auto& cgroup = process.cgroup) {
    text +=
        wrap("", fmt::format("Its cgroup uses {}{}. Of that, {} is page cache and {} the kernel's.",
                             format_size(cgroup->usage),
                             cgroup->limit ? " of its limit of " + format_size(*cgroup->limit)
                                           : ", with no limit",
                             format_size(cgroup->page_cache), format_size(cgroup->kernel)));
  }
  if (!process.first || process.has_ended) return text;
  const char* limit =
      process.cgroup && process.cgroup->limit ? "the limit" : "the end of the machine's memory";
  if (!process.seconds_to_limit)
    return text + fmt::format("At this rate it never reaches {}.\n", limit);
  return text +
         fmt::format("At this rate it reaches {} in {}.\n", limit,
                     format_duration(static_cast<Nanos>(*process.seconds_to_limit * kSecond)));
}

std::string next_step(const ProcessLedger& process) {
  constexpr std::int64_t kWorthAsking = 1 << 20;
  if (process.has_ended)
    return "It ended meanwhile, so this is its last reading. To have one from before a kill, run: "
           "jvmbpf watch -a --dir DIR";
  if (!process.first)
    return fmt::format("To see what grows, run: jvmbpf memory -p {} -d 60", raw(process.pid));
  std::string_view most;
  std::int64_t largest = kWorthAsking;
  for (const auto& [name, bytes] : process.last.owners) {
    const std::int64_t growth =
        owner::net_growth(name, [&](std::string_view each) { return growth_of(process, each); });
    if (growth > largest) std::tie(most, largest) = std::pair{name, growth};
  }
  if (!most.empty())
    return fmt::format("\"{}\" grew most. For the code, run: jvmbpf record -p {} {} -d 60", most,
                       raw(process.pid), owner::events_for(most));
  if (growth_of(process, owner::kHeap) > kWorthAsking)
    return fmt::format(
        "The heap grows as it is first touched. If it also fills up, run: jvmbpf record -p {} {} "
        "-d 60",
        raw(process.pid), owner::events_for(owner::kHeap));
  return fmt::format(
      "Nothing grew that need worry you. To follow it for days, run: jvmbpf watch -p {} --dir DIR",
      raw(process.pid));
}

}  // namespace

std::string memory_text(std::span<const ProcessLedger> processes) {
  std::string text;
  for (const ProcessLedger& process : processes) {
    std::string heading = fmt::format("process {}: {}, {} resident", raw(process.pid), process.name,
                                      format_size(process.last.rss));
    if (process.first)
      heading +=
          fmt::format(", {} before {}", format_size(process.first->rss),
                      "the last " + format_duration(process.last.time - process.first->time));
    text += wrap("", heading) + owner_table(process) + limit_lines(process);
    for (const std::string& note : process.last.notes) text += wrap("note: ", note);
    text += "\n";
  }
  const auto urgency = [](const ProcessLedger& each) {
    return static_cast<std::int64_t>(each.last.rss - (each.first ? each.first->rss : 0));
  };
  return text + next_step(*std::ranges::max_element(processes, {}, urgency)) + "\n";
}

std::string memory_json(std::span<const ProcessLedger> processes) {
  auto list = nlohmann::ordered_json::array();
  for (const ProcessLedger& process : processes) {
    const Ledger& ledger = process.last;
    nlohmann::ordered_json entry{{"pid", raw(process.pid)},
                                 {"name", process.name},
                                 {"rss", ledger.rss},
                                 {"swap", ledger.swap},
                                 {"notes", ledger.notes}};
    for (const auto& [name, bytes] : by_size(ledger.owners))
      entry["owners"][std::string{name}] = bytes;
    for (const auto& [name, parts] : ledger.parts) entry["parts"][std::string{name}] = parts;
    for (const auto& [name, bytes] : ledger.committed)
      entry["committed"][std::string{name}] = bytes;
    if (const auto& cgroup = process.cgroup) {
      entry["cgroup"] = {
          {"usage", cgroup->usage}, {"page_cache", cgroup->page_cache}, {"kernel", cgroup->kernel}};
      if (cgroup->limit) entry["cgroup"]["limit"] = *cgroup->limit;
    }
    if (process.first) {
      entry["duration_s"] = to_seconds(ledger.time - process.first->time);
      entry["ended"] = process.has_ended;
      for (const Ledger* each : {&*process.first, &ledger}) {
        for (const auto& [name, bytes] : each->owners)
          entry["growth"][std::string{name}] = growth_of(process, name);
      }
    }
    if (process.seconds_to_limit) entry["limit_in_s"] = *process.seconds_to_limit;
    list.push_back(std::move(entry));
  }
  return nlohmann::ordered_json{{"processes", list}}.dump(
             2, ' ', false, nlohmann::json::error_handler_t::replace) +
         "\n";
}

}  // namespace jvmbpf
