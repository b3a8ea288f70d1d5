#include "userspace/top/live_feed.h"

#include <unistd.h>

#include <protozero/pbf_writer.hpp>

#include "base/output_file.h"
#include "base/units.h"
#include "userspace/profile/recording_format.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMaxKeptBytes = 256 << 20;

std::string unused_recording_name() {
  for (int number = 1;; ++number) {
    std::string name = "jvmbpf-top-" + std::to_string(number) + ".data";
    if (::access(name.c_str(), F_OK) != 0) return name;
  }
}

// Marks a copy of a running recording as ended on purpose. The writer flushes its zstd stream after
// each chunk, so an uncompressed block can follow: 3 bytes with its size above 3 bits of zeros.
std::string closing_chunk() {
  std::string fields;
  protozero::pbf_writer{fields}.add_uint64(recording::kFinished, 1);
  const auto full_size = static_cast<std::uint32_t>(fields.size());
  const std::string block = std::string{static_cast<char>(full_size << 3), '\0', '\0'} + fields;
  const recording::ChunkHeader header{static_cast<std::uint32_t>(block.size()), full_size,
                                      recording::checksum_of(full_size, block)};
  return std::string{reinterpret_cast<const char*>(&header), sizeof(header)} + block;
}

}  // namespace

void LiveFeed::add(std::string_view bytes) {
  const std::lock_guard lock{mutex_};
  news_.bytes += bytes;
  is_full_ = is_full_ || kept_.size() + bytes.size() > kMaxKeptBytes;
  if (!is_full_) kept_ += bytes;
}

void LiveFeed::warn(std::string_view warning) {
  const std::lock_guard lock{mutex_};
  news_.warning = warning;
}

void LiveFeed::end(Result<void> outcome) {
  const std::lock_guard lock{mutex_};
  news_.end = std::move(outcome);
}

LiveFeed::News LiveFeed::take() {
  const std::lock_guard lock{mutex_};
  return std::exchange(news_, {});
}

Result<std::string> LiveFeed::save() {
  std::unique_lock lock{mutex_};
  if (kept_.size() <= recording::kHeaderSize) return Error{"Nothing has been sampled yet"};
  const std::string bytes = kept_ + closing_chunk();
  const std::string what = is_full_ ? "only the first " + format_size(kMaxKeptBytes) + " in " : "";
  lock.unlock();  // A slow disk must not hold up the recorder.
  const std::string name = unused_recording_name();
  TRY_VALUE(file, OutputFile::create(name, 0600));
  TRY(file.write(bytes));
  TRY(file.commit());
  return "Saved " + what + name + "; for the flame graph: jvmbpf report " + name + " -o flame.html";
}

}  // namespace jvmbpf
