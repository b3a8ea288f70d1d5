#include "userspace/formats/gzip.h"

#include <zlib.h>

#include <cstdint>
#include <future>
#include <limits>
#include <optional>

namespace jvmbpf {
namespace {

const Bytef* data_of(std::string_view bytes) {
  return reinterpret_cast<const Bytef*>(bytes.data());
}

// With Z_SYNC_FLUSH, the blocks of another call can follow.
std::optional<std::string> deflate_blocks(std::string_view bytes, int flush) {
  constexpr std::size_t kFlushBytes = 16;
  z_stream stream{};
  // On a profile's numbers, the higher levels take several times as long to save a tenth.
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return std::nullopt;
  }
  std::string packed(deflateBound(&stream, bytes.size()) + kFlushBytes, '\0');
  stream.next_in = data_of(bytes);
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const int status = deflate(&stream, flush);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != (flush == Z_FINISH ? Z_STREAM_END : Z_OK)) return std::nullopt;
  return packed;
}

}  // namespace

Result<std::string> gzip(std::string_view bytes) {
  constexpr std::size_t kWorthAThread = 1 << 20;
  constexpr std::string_view kHeader{"\x1f\x8b\x08\0\0\0\0\0\x04\x03", 10};  // RFC 1952.
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Error{"the report is over 2 GB"}.with_hint("narrow it with --from, --to or --where");
  }
  const std::size_t middle = bytes.size() < kWorthAThread ? 0 : bytes.size() / 2;
  auto first_half = middle == 0 ? std::future<std::optional<std::string>>{}
                                : std::async(deflate_blocks, bytes.substr(0, middle), Z_SYNC_FLUSH);
  const auto rest = deflate_blocks(bytes.substr(middle), Z_FINISH);
  const std::uint32_t trailer[] = {
      static_cast<std::uint32_t>(crc32_z(0, data_of(bytes), bytes.size())),
      static_cast<std::uint32_t>(bytes.size())};
  const auto start = first_half.valid() ? first_half.get() : "";
  if (!start || !rest) return Error{"cannot compress the report: out of memory"};
  return std::string{kHeader}.append(*start).append(*rest).append(
      reinterpret_cast<const char*>(trailer), sizeof(trailer));
}

}  // namespace jvmbpf
