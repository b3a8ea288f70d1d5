#include "userspace/push/secret_headers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/file.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kLargestHeaderFile = 64 << 10;

bool is_header_line(const std::string& line) {
  const std::size_t colon = line.find(':');
  return colon != 0 && colon != std::string::npos && colon + 1 < line.size() &&
         line.find(' ') > colon && std::ranges::none_of(line, absl::ascii_iscntrl);
}

Result<std::string> header_text(const HeaderSource& source) {
  if (!source.file.empty()) return read_file(source.file, kLargestHeaderFile);
  const char* text = std::getenv(source.variable.c_str());
  return std::string{text != nullptr ? text : ""};
}

}  // namespace

Result<std::vector<std::string>> read_secret_headers(const HeaderSource& source) {
  TRY_VALUE(text, header_text(source));
  std::vector<std::string> headers;
  int number = 0;
  for (const absl::string_view untrimmed : absl::StrSplit(text, '\n')) {
    ++number;
    std::string line{absl::StripAsciiWhitespace(untrimmed)};
    if (line.empty() || line.starts_with('#')) continue;
    if (!is_header_line(line)) {
      return Error{fmt::format("line {} of {} is not a header", number,
                               source.file.empty() ? source.variable : source.file)}
          .with_hint("write `Name: value`, as in `Authorization: Bearer TOKEN`");
    }
    headers.push_back(std::move(line));
  }
  return headers;
}

std::string without_secrets(std::string text, const std::vector<std::string>& headers) {
  std::vector<std::pair<std::string, std::string>> masks;
  for (const std::string& header : headers) {
    const std::string value = header.substr(header.find(':') + 1);
    for (const absl::string_view word : absl::StrSplit(value, ' ', absl::SkipEmpty{})) {
      masks.emplace_back(word, "***");
    }
  }
  absl::StrReplaceAll(masks, &text);
  return text;
}

}  // namespace jvmbpf
