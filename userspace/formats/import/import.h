#pragma once

// Reads the files of other profilers: JFR, pprof and the output of `perf script`.

#include <functional>
#include <optional>
#include <string_view>

#include "base/result.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

enum class ImportFormat : std::uint8_t { kJfr, kPprof, kPerfScript };

// By a file's first block.
std::optional<ImportFormat> import_format_of(std::string_view head);
// Fails for a profiler's file that we don't read, with the command that converts it.
Result<void> check_needs_no_conversion(std::string_view head);

// A file's next bytes, which last until the next call. Empty at its end.
using ReadBlock = std::function<Result<std::string_view>()>;

// Adds a file to a profile that may hold others, and gives its place on the time line. Of a cut or
// damaged file it adds what is whole, and a warning.
Result<TimeRange> import_file(ImportFormat format, const ReadBlock& read_block,
                              std::string_view file_name, std::size_t memory_limit,
                              Profile& profile);

}  // namespace jvmbpf
