#include "userspace/cli/output_options.h"

#include <absl/strings/match.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "base/file.h"
#include "base/usage_error.h"
#include "userspace/formats/recording/recording_reader.h"

namespace jvmbpf {
namespace {

bool holds_a_recording(const std::string& path) {
  const auto file = open_regular(path);
  std::array<char, 64> start{};
  return file && ::read(file->get(), start.data(), start.size()) > 0 &&
         is_recording({start.data(), start.size()});
}

}  // namespace

Result<void> refuse_picture(const std::string& path) {
  for (const char* extension :
       {".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".pdf", ".ps", ".eps"}) {
    if (!absl::EndsWithIgnoreCase(path, extension)) continue;
    return usage_error("-o " + path + ": jvmbpf writes no " + extension + " files")
        .with_hint("for a flame graph, end the name in .svg or .html");
  }
  return {};
}

std::vector<Option> OutputArguments::options(bool for_diff) {
  std::vector<std::string> formats;
  for (const Format& known : report_formats()) {
    if (!for_diff || known.write_diff != nullptr) formats.emplace_back(known.name);
  }
  return {{"-f,--format", "FORMAT", "What to write (default text)", &format, formats},
          {"-o,--output", "FILE", "Where to write it; its extension picks the format", &path}};
}

Result<const Format*> OutputArguments::choose_format() const {
  if (format.empty()) TRY(refuse_picture(path));
  const Format* chosen = format.empty() ? format_of_path(path) : format_named(format);
  if (chosen == nullptr) chosen = &report_formats().front();
  if (chosen->binary && (path.empty() || path == "-") && ::isatty(STDOUT_FILENO) != 0) {
    return usage_error(std::string{chosen->name} + " is a binary format").with_hint("add -o FILE");
  }
  if (holds_a_recording(path)) {
    return usage_error("-o " + path + " would write a report over a recording")
        .with_hint("name the recording without -o, and give -o another file");
  }
  return chosen;
}

}  // namespace jvmbpf
