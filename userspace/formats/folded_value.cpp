#include "userspace/formats/folded_value.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <string>

namespace jvmbpf {

Result<FoldedValue> parse_folded_value(std::string_view word) {
  static const RE2 number{R"(\+?\d*(?:\.(\d*?)0*)?(?:[eE]([-+]?\d{1,3}))?)"};
  static const RE2 grouped{R"([1-9]\d{0,2}(,\d{3})+(\.\d*)?)"};
  std::string text{word};
  if (RE2::FullMatch(text, grouped)) {
    if (text.find_first_of(",.") == text.find_last_of(",.")) {
      return Error{fmt::format("ends in {}, whose comma may mark thousands or a fraction", text)}
          .with_hint("write the numbers without commas, as under LC_ALL=C");
    }
    std::erase(text, ',');
  }
  std::ranges::replace(text, ',', '.');
  std::string fraction, exponent;
  FoldedValue parsed;
  if (!RE2::FullMatch(text, number, &fraction, &exponent) ||
      !absl::SimpleAtod(text, &parsed.value)) {
    return Error{"does not end in a space and a number of 0 or more"};
  }
  const int shift = exponent.empty() ? 0 : std::stoi(exponent);
  parsed.decimals = std::max(static_cast<int>(fraction.size()) - shift, 0);
  return parsed;
}

}  // namespace jvmbpf
