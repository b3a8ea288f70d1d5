#include "userspace/runtimes/hotspot/timeline/jit_parser.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "userspace/profile/jvm_timeline.h"
#include "userspace/runtimes/hotspot/timeline/log_text.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMostBegunCompilations = 64;

}  // namespace

// "  71 % !   4       shop.Cart::total @ 12 (55 bytes)", then "nmethod 71% 0x... code [...]".
std::optional<Span> CompilationParser::parse(const LogEntry& entry) {
  const std::string_view text = entry.text;
  if (text.starts_with("nmethod ")) {
    auto begun = begun_.extract(number_behind(text, "nmethod ").value_or(0));
    if (!begun || begun.mapped().start > entry.time) return std::nullopt;
    begun.mapped().duration = entry.time - begun.mapped().start;
    return std::move(begun.mapped());
  }
  const auto id = number_behind(text, "");
  const std::size_t separator = text.find("::");
  if (!id || separator == std::string_view::npos || !text.ends_with(" bytes)")) return std::nullopt;
  const std::size_t name = text.rfind(' ', separator) + 1;
  const std::string_view before = text.substr(0, text.find_last_not_of(' ', name - 1) + 1);
  // Without tiered compilation no tier is given, and C2 does it all.
  const bool has_tier = before.size() > 2 && before[before.size() - 2] == ' ' &&
                        before.find_first_not_of(' ') + 1 < before.size() && before.back() >= '1' &&
                        before.back() <= '4';
  Span span{
      kSpanCompilation,
      absl::StrReplaceAll(std::string{word_behind(text.substr(name), "")}, {{"::", "."}}),
      {},
      {},
      entry.time,
      0,
      {{"id", std::to_string(*id)}, {"tier", std::string(1, has_tier ? before.back() : '4')}}};
  if (before.find('%') != std::string_view::npos) span.details["osr"] = "yes";
  if (begun_.size() == kMostBegunCompilations) {
    begun_.erase(
        std::ranges::min_element(begun_, {}, [](auto& each) { return each.second.start; }));
  }
  begun_.insert_or_assign(*id, std::move(span));
  return std::nullopt;
}

// "Uncommon trap: reason=unstable_if action=reinterpret pc=0x... method=shop.Cart.total()I @ 14".
std::optional<Span> parse_deoptimization(const LogEntry& entry) {
  if (!entry.text.starts_with("Uncommon trap: reason=")) return std::nullopt;
  const auto value = [&](std::string_view key) {
    return std::string{word_behind(entry.text, key, " (")};
  };
  return Span{kSpanDeoptimization,
              value("method="),
              {},
              {},
              entry.time,
              0,
              {{"reason", value("reason=")}, {"action", value("action=")}, {"bci", value(" @ ")}}};
}

}  // namespace jvmbpf
