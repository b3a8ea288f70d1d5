#include "userspace/profile/recording_reader.h"

#include <fmt/core.h>
#include <zstd.h>

#include <cstring>

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "userspace/profile/chunk_decoder.h"

namespace jvmbpf {

using namespace recording;

static Error expands_too_far(std::size_t size, const std::string& expanded) {
  return Error{fmt::format("a chunk of {} expands to {}, which is past the limit",
                           format_size(size), expanded)}
      .with_hint("jvmbpf writes no such file, so check where it came from");
}

struct RecordingReader::State {
  explicit State(Profile& target) : profile(target), decoder(target) {
    ZSTD_DCtx_setParameter(decompressor.get(), ZSTD_d_windowLogMax, kWindowLog);
  }

  // Each removes what it has read from `bytes`.
  Result<void> read_header(std::string_view& bytes);
  Result<void> read_chunks(std::string_view& bytes);
  bool decompress(std::string_view body, std::size_t full_size);

  Profile& profile;
  ChunkDecoder decoder;
  std::unique_ptr<ZSTD_DCtx, DeleteWith<ZSTD_freeDCtx>> decompressor{ZSTD_createDCtx()};
  std::string pending;
  std::string chunk;
  std::size_t offset = 0;  // In the file, of the first byte not read. 0 until the header is.
  Allowance allowance;
  bool damaged = false;
};

bool is_recording(std::string_view bytes) { return bytes.starts_with(kMagic); }

Result<void> RecordingReader::State::read_header(std::string_view& bytes) {
  if (!is_recording(bytes)) return Error{"not a jvmbpf recording"};
  std::uint32_t version = 0;
  std::memcpy(&version, bytes.data() + kMagic.size(), sizeof(version));
  if (version != kFormatVersion) {
    return Error{fmt::format("it has format version {}, and this jvmbpf reads version {}", version,
                             kFormatVersion)}
        .with_hint("use the jvmbpf that recorded it, or a newer one");
  }
  bytes.remove_prefix(kHeaderSize);
  offset = kHeaderSize;
  return {};
}

bool RecordingReader::State::decompress(std::string_view body, std::size_t full_size) {
  chunk.resize(full_size + 1);  // The spare byte shows a chunk that is longer than it claims.
  ZSTD_inBuffer in{body.data(), body.size(), 0};
  ZSTD_outBuffer out{chunk.data(), chunk.size(), 0};
  const std::size_t status = ZSTD_decompressStream(decompressor.get(), &out, &in);
  chunk.resize(out.pos);
  return ZSTD_isError(status) == 0 && in.pos == in.size && out.pos == full_size;
}

Result<void> RecordingReader::State::read_chunks(std::string_view& bytes) {
  while (!damaged && bytes.size() >= sizeof(ChunkHeader)) {
    ChunkHeader header{};
    std::memcpy(&header, bytes.data(), sizeof(header));
    damaged = header.size == 0 || header.size > kMaxChunkSize;
    if (damaged || bytes.size() < sizeof(header) + header.size) break;
    const std::string_view body = bytes.substr(sizeof(header), header.size);
    damaged = checksum_of(header.full_size, body) != header.checksum;
    if (damaged) break;
    allowance.earn(body.size());
    if (header.full_size > std::min(allowance.bytes, kMaxChunkSize)) {
      return expands_too_far(body.size(), format_size(header.full_size));
    }
    allowance.bytes -= header.full_size;
    damaged = !decompress(body, header.full_size);
    if (damaged) break;
    const std::size_t memory = memory_for(chunk);
    if (memory > allowance.memory) {
      return expands_too_far(body.size(), format_size(memory) + " of memory");
    }
    allowance.memory -= memory;
    damaged = !decoder.add(chunk);
    if (damaged) break;
    bytes.remove_prefix(sizeof(header) + header.size);
    offset += sizeof(header) + header.size;
  }
  return {};
}

RecordingReader::RecordingReader(Profile& profile) : state_(std::make_unique<State>(profile)) {}
RecordingReader::~RecordingReader() = default;

Result<void> RecordingReader::feed(std::string_view bytes) {
  State& state = *state_;
  if (state.damaged) return {};
  std::string_view rest = state.pending.append(bytes);
  if (state.offset == 0) {
    if (rest.size() < kHeaderSize) return {};
    TRY(state.read_header(rest));
  }
  TRY(state.read_chunks(rest));
  state.pending.erase(0, state.pending.size() - rest.size());
  return {};
}

TimeRange RecordingReader::extent() const { return state_->decoder.extent(); }

Result<void> RecordingReader::finish(std::string_view file_name) {
  const State& state = *state_;
  if (state.offset == 0) return Error{"it ends inside its header, and holds no samples"};
  if (state.decoder.finished() && state.pending.empty()) return {};
  const TimeRange whole = state.offset > kHeaderSize ? extent() : TimeRange{};
  state.profile.warnings.push_back(
      fmt::format("{} is {} at byte {}; showing the {} before that", to_valid_utf8(file_name),
                  state.damaged ? "damaged" : "cut short, or still being written,", state.offset,
                  format_duration(whole.to - whole.from)));
  return {};
}

}  // namespace jvmbpf
