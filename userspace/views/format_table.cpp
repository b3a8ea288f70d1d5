#include "userspace/views/format_table.h"

#include <absl/strings/str_split.h>

namespace jvmbpf {

// Each is in a file of its own: in formats/ if other programs read it, and here if people do.
WriteSelection write_text, write_folded, write_html, write_json, write_svg, write_pprof, write_jfr,
    write_otlp, write_callgrind;
WriteDiff write_text_diff, write_folded_diff, write_html_diff, write_json_diff;

Result<void> Format::write(const Profile& profile, const View& view, Output& out) const {
  TRY_VALUE(selection, select_samples(profile, view));
  return write_selection(selection, out);
}

std::span<const Format> report_formats() {
  static const std::vector<Format> formats{
      {"text", ".txt", write_text, write_text_diff},
      {"folded", ".folded .collapsed", write_folded, write_folded_diff},
      {"html", ".html .htm", write_html, write_html_diff},
      {"json", ".json", write_json, write_json_diff},
      {"svg", ".svg", write_svg},
      {"pprof", ".pb.gz .pprof", write_pprof, nullptr, true},
      {"jfr", ".jfr", write_jfr, nullptr, true, true},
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
