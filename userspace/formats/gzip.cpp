#include "userspace/formats/gzip.h"

#include <zlib.h>

#include <limits>

namespace jvmbpf {

Result<std::string> gzip(std::string_view bytes) {
  constexpr int kGzipWindowBits = MAX_WBITS + 16;
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Error{"the report is over 2 GiB"}.with_hint("narrow it with --from, --to or --where");
  }
  z_stream stream{};
  // On a profile's numbers, the higher levels take several times as long to save a tenth.
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return Error{"cannot compress the report: out of memory"};
  }
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const int status = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) return Error{"cannot compress the report"};
  return packed;
}

}  // namespace jvmbpf
