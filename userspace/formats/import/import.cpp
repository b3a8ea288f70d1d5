#include "userspace/formats/import/import.h"

#include <re2/re2.h>

#include "userspace/formats/import/readers.h"

namespace jvmbpf {

std::optional<ImportFormat> import_format_of(std::string_view head) {
  if (is_jfr(head)) return ImportFormat::kJfr;
  if (is_pprof(head)) return ImportFormat::kPprof;
  if (is_perf_script(head)) return ImportFormat::kPerfScript;
  return std::nullopt;
}

Result<void> check_needs_no_conversion(std::string_view head) {
  if (head.starts_with("PERFILE2")) {
    return Error{"it is perf's own binary file"}.with_hint(
        "run `perf script -F +pid --show-lost-events -i FILE | jvmbpf report -`");
  }
  static const RE2 older_pprof{
      R"(^(?:\w+ profile: +(?:total )?\d|--- (?:heapz|threadz|contentionz) |--- (?:mutex|contention):)"
      R"(|\x00{4}\x03\x00{3}|\x00{8}\x03\x00{7}))",
      RE2::Latin1};
  if (RE2::PartialMatch({head.data(), head.size()}, older_pprof)) {
    return Error{"it has one of pprof's formats from before protobuf"}.with_hint(
        "convert it with `go tool pprof -proto -output=new.pb.gz [PROGRAM] FILE`");
  }
  return {};
}

Result<TimeRange> import_file(ImportFormat format, const ReadBlock& read_block,
                              std::string_view file_name, std::size_t memory_limit,
                              Profile& profile) {
  ImportBuilder builder{profile, file_name, memory_limit};
  const NextBlock counted_block = [&] {
    const Result<std::string_view> block = read_block();
    if (!block) throw ImportRefused{block.error()};
    builder.count_input(block->size());
    return *block;
  };
  try {
    if (format == ImportFormat::kJfr) return read_jfr(counted_block, builder);
    if (format == ImportFormat::kPprof) return read_pprof(counted_block, builder);
    return read_perf_script(counted_block, builder);
  } catch (const ImportRefused& refused) {
    return refused.error;
  }
}

}  // namespace jvmbpf
