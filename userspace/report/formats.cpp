#include "userspace/report/formats.h"

#include <absl/strings/str_split.h>

namespace jvmbpf {

std::span<const Format> report_formats() {
  static const std::vector<Format> formats{
      {"text", ".txt", write_text, write_text_diff},
      {"folded", ".folded .collapsed", write_folded, write_folded_diff},
      {"html", ".html .htm", write_html, write_html_diff},
      {"json", ".json", write_json, write_json_diff},
      {"svg", ".svg", write_svg},
      {"pprof", ".pb.gz .pprof", write_pprof, nullptr, true},
      {"jfr", ".jfr", write_jfr, nullptr, true},
      {"otlp", ".otlp", write_otlp, nullptr, true},
      {"callgrind", ".callgrind", write_callgrind},
  };
  return formats;
}

const Format* format_named(std::string_view name) {
  for (const Format& format : report_formats()) {
    if (format.name == name) return &format;
  }
  return nullptr;
}

const Format* format_of_path(std::string_view path) {
  for (const Format& format : report_formats()) {
    const std::vector<std::string> extensions = absl::StrSplit(std::string{format.extensions}, ' ');
    for (const std::string& extension : extensions) {
      if (path.ends_with(extension)) return &format;
    }
  }
  return nullptr;
}

}  // namespace jvmbpf
