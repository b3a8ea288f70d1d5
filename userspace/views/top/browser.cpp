#include "userspace/views/top/browser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/units.h"
#include "userspace/query/frame_name.h"

namespace jvmbpf {
namespace {

constexpr std::array kListNames{"Functions", "Processes", "Threads", "Containers", "Callers"};

constexpr std::array kTopHelp{
    "f  p  t  c    list functions, processes, threads or containers",
    "Enter, Right  look inside the row, or at a function's callers",
    "Left, Esc     go back",
    "Up, Down      move; also j, k, PgUp, PgDn, Home and End",
    "/             show only names that contain some text",
    "o             order functions by self or by total",
    "e             show the next event",
    "w             show the last 10 seconds, or all",
    "Space         pause a live view; sampling goes on",
    "s             save all that a live view has sampled, as a recording",
    "q, Ctrl-C     quit",
};

}  // namespace

Browser::Browser(const Profile& profile, bool live, View view)
    : profile_(profile), view_(std::move(view)), live_(live), windowed_(live) {
  load();
}

Nanos Browser::shown_from() const {
  return windowed_ ? std::max<Nanos>(profile_.duration - kWindow, 0) : 0;
}

std::optional<Nanos> Browser::window() const {
  return windowed_ ? std::optional{kWindow} : std::nullopt;
}

void Browser::load() {
  View view = view_;
  view.by.clear();
  if (!profile_.events.empty()) view.event = profile_.events[event_].name;
  if (shown_from() > 0) view.from = fmt::format("-{}ns", kWindow);
  const auto selection = select_samples(profile_, view);
  listing_ = selection ? list_samples(*selection, page().query) : Listing{};
  if (const std::string wanted = absl::AsciiStrToLower(page().search); !wanted.empty()) {
    std::erase_if(listing_.rows, [&](const ListRow& row) {
      return absl::AsciiStrToLower(row.name).find(wanted) == std::string::npos;
    });
  }
  std::ranges::sort(listing_.rows, [&](const ListRow& a, const ListRow& b) {
    if (!by_total_ && a.self != b.self) return a.self > b.self;
    return std::tie(b.total, a.name) < std::tie(a.total, b.name);
  });
  page().cursor = std::min(page().cursor, std::max<std::size_t>(listing_.rows.size(), 1) - 1);
}

// Rows change places as samples come. Once moved off the top, the cursor stays with its row.
void Browser::refresh(bool is_partial) {
  is_partial_ = is_partial;
  const std::string chosen = page().cursor > 0 ? listing_.rows[page().cursor].name : "";
  load();
  const auto row = std::ranges::find(listing_.rows, chosen, &ListRow::name);
  if (row != listing_.rows.end())
    page().cursor = static_cast<std::size_t>(row - listing_.rows.begin());
}

void Browser::type(char32_t key) {
  std::string& search = page().search;
  if (key == kKeyEnter || key == kKeyEscape) typing_ = false;
  if (key == kKeyEscape) search.clear();
  if (key == kKeyBackspace && !search.empty()) search.pop_back();
  if (key >= ' ' && key <= 0xff && key != kKeyBackspace) search.push_back(static_cast<char>(key));
  page().cursor = 0;
}

bool Browser::move_cursor(char32_t key) {
  std::size_t& cursor = page().cursor;
  const std::size_t last = std::max<std::size_t>(listing_.rows.size(), 1) - 1;
  const auto step = [&](std::initializer_list<char32_t> by_one, char32_t by_page, char32_t to_end) {
    if (std::ranges::count(by_one, key) > 0) return std::size_t{1};
    if (key == to_end) return listing_.rows.size() + 1;
    return key == by_page ? rows_shown_ : 0;
  };
  const std::size_t up = step({kKeyUp, U'k'}, kKeyPageUp, kKeyHome);
  const std::size_t down = step({kKeyDown, U'j'}, kKeyPageDown, kKeyEnd);
  cursor = std::min(last, cursor - std::min(cursor, up) + down);
  return up + down > 0;
}

void Browser::descend() {
  if (listing_.rows.empty()) return;
  const ListRow& row = listing_.rows[page().cursor];
  Page next{.query = page().query, .scope = page().scope};
  const ListKind kind = next.query.kind;
  if (kind == ListKind::kFunctions || kind == ListKind::kCallers) {
    if (!row.kind) return;
    next.query.calls.push_back(row.name);
    next.query.kind = ListKind::kCallers;
  } else {
    next.scope += (next.scope.empty() ? " in " : " > ") + row.name;
    next.query.kind = kind == ListKind::kContainers ? ListKind::kProcesses : ListKind::kFunctions;
    if (kind == ListKind::kContainers) next.query.container = row.name;
    if (kind == ListKind::kProcesses) next.query.process = row.name;
    if (kind == ListKind::kThreads) next.query.thread = row.name;
  }
  pages_.push_back(std::move(next));
}

void Browser::switch_to(ListKind kind) {
  while (page().query.kind == ListKind::kCallers) pages_.pop_back();
  page() = {.query = page().query, .scope = page().scope};
  page().query.kind = kind;
}

bool Browser::press(char32_t key) {
  constexpr std::u32string_view kListKeys = U"fptc";  // In the order of ListKind.
  if (key == kKeyOther) return true;
  if (std::exchange(helping_, false)) return key != 'q';
  if (typing_) {
    type(key);
  } else if (move_cursor(key)) {
    return true;
  } else if (kListKeys.find(key) != std::u32string_view::npos) {
    switch_to(static_cast<ListKind>(kListKeys.find(key)));
  } else if (key == kKeyEnter || key == kKeyRight) {
    descend();
  } else if (key == kKeyLeft || key == kKeyEscape || key == kKeyBackspace) {
    if (page().search.empty() && pages_.size() > 1) {
      pages_.pop_back();
    } else {
      page().search.clear();
    }
  } else if (key == '/') {
    typing_ = true;
  } else if (key == 'o') {
    by_total_ = !by_total_;
  } else if (key == 'w') {
    windowed_ = !windowed_;
  } else if (key == 'e') {
    event_ = (event_ + 1) % std::max<std::size_t>(profile_.events.size(), 1);
  } else if (key == '?' || key == 'h') {
    helping_ = true;
  } else {
    return false;
  }
  load();
  return true;
}

bool Browser::shows_cores() const {
  return !profile_.events.empty() && profile_.events[event_].quantity == Quantity::kCpuTime &&
         listing_.unit == "ns" && profile_.duration > shown_from();
}

std::string Browser::title(const std::string& status) const {
  std::string text = "jvmbpf top  " + status + "  " + format_count(listing_.samples);
  if (!profile_.events.empty()) text += " " + profile_.events[event_].name;
  text += " samples";
  if (profile_.duration > 0) {
    text += (is_partial_ || shown_from() > 0 ? " in the last " : " in ") +
            format_duration(profile_.duration - shown_from());
  }
  if (listing_.samples > 0 && profile_.knows_completeness()) {
    text += ", " + format_percent(listing_.complete, listing_.samples) + " complete";
  }
  std::uint64_t lost = 0;
  for (const auto& [cause, count] : profile_.lost) lost += count;
  return lost > 0 ? text + ", " + format_count(lost) + " lost" : text;
}

std::string Browser::headings() const {
  const ListKind kind = pages_.back().query.kind;
  const bool has_kinds = kind == ListKind::kFunctions || kind == ListKind::kCallers;
  return fmt::format("{}  TOTAL {:>9}  {}NAME", kind == ListKind::kFunctions ? "   SELF" : "",
                     shows_cores() ? "CORES" : "VALUE", has_kinds ? "KIND         " : "");
}

std::string Browser::format_row(const ListRow& row) const {
  const ListKind kind = pages_.back().query.kind;
  const bool has_self = kind == ListKind::kFunctions;
  const std::uint64_t value = has_self && !by_total_ ? row.self : row.total;
  const auto duration = static_cast<std::uint64_t>(profile_.duration - shown_from());
  std::string text = has_self ? fmt::format("{:>7}", format_percent(row.self, listing_.total)) : "";
  text += fmt::format("{:>7} {:>9}  ", format_percent(row.total, listing_.total),
                      shows_cores() ? fmt::format("{:.2f}", ratio(value, duration))
                                    : format_value(value, listing_.unit));
  if (has_self || kind == ListKind::kCallers) {
    text += fmt::format("{:<13}", row.kind ? kind_name(*row.kind) : "");
  }
  return text + row.name;
}

std::vector<ScreenLine> Browser::draw(std::size_t height, const std::string& status,
                                      const std::string& message) {
  constexpr std::size_t kFixedLines = 4;
  rows_shown_ = std::max(height, kFixedLines + 1) - kFixedLines;
  auto& [query, scope, search, cursor, first_shown] = page();
  first_shown = std::clamp(first_shown, cursor + 1 - std::min(cursor + 1, rows_shown_), cursor);

  std::string place = kListNames[raw(query.kind)];
  if (!query.calls.empty()) place += " of " + absl::StrJoin(query.calls, " < ");
  place += scope + (search.empty() ? "" : ", matching '" + search + "'");
  std::vector<ScreenLine> lines{{title(status), LineStyle::kTitle}, {place}};
  if (helping_) {
    for (const char* line : kTopHelp) lines.push_back({std::string{"  "} + line});
  } else {
    lines.push_back({headings(), LineStyle::kTitle});
    for (std::size_t i = first_shown; i < std::min(listing_.rows.size(), first_shown + rows_shown_);
         ++i) {
      const ListRow& row = listing_.rows[i];
      lines.push_back(
          {format_row(row), i == cursor ? LineStyle::kReversed : LineStyle::kPlain, row.kind});
    }
    if (listing_.rows.empty()) lines.push_back({"  No samples here.", LineStyle::kFaint});
  }
  lines.resize(height);
  if (height < 2) return lines;
  if (typing_ || !message.empty()) {
    lines.back() = {typing_ ? "Search: " + search + "_" : message, LineStyle::kTitle};
  } else {
    lines.back() = {
        fmt::format("f)unctions p)rocesses t)hreads c)ontainers  Enter  /  {}? help  q)uit",
                    live_ ? "s)ave  " : ""),
        LineStyle::kFaint};
  }
  return lines;
}

}  // namespace jvmbpf
