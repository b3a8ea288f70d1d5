#include "userspace/formats/recording/recording_reader.h"

#include <fmt/core.h>
#include <unistd.h>
#include <zstd.h>

#include <cstring>
#include <optional>

#include "base/fd.h"
#include "base/own_cost.h"
#include "base/text.h"
#include "base/units.h"
#include "userspace/formats/recording/chunk_decoder.h"
#include "userspace/query/span_labels.h"
#include "userspace/query/wait_parts.h"

namespace jvmbpf {

using namespace recording;

struct RecordingReader::State {
  State(Profile& target, std::size_t limit, Spans wanted)
      : profile(target), mark(ProfileMark::of(target)), memory_limit(limit), spans(wanted) {
    ZSTD_DCtx_setParameter(decompressor.get(), ZSTD_d_windowLogMax, kWindowLog);
  }

  // Each removes what it has read from `bytes`.
  Result<void> read_header(std::string_view& bytes);
  Result<void> read_chunks(std::string_view& bytes);
  bool decompress(std::string_view body, std::size_t full_size);

  Profile& profile;
  const ProfileMark mark;
  std::size_t memory_limit;
  Spans spans;
  std::optional<ChunkDecoder> decoder;  // Once the header is read.
  std::unique_ptr<ZSTD_DCtx, DeleteWith<ZSTD_freeDCtx>> decompressor{ZSTD_createDCtx()};
  std::string pending;
  std::string chunk;
  std::size_t offset = 0;  // In the file, of the first byte not read. 0 until the header is.
  bool damaged = false;
};

std::size_t memory_for_profiles() {
  return static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) / 2 * ::sysconf(_SC_PAGESIZE));
}

std::size_t memory_left_of(std::size_t limit) {
  return limit - std::min<std::size_t>(limit, own_peak_resident_bytes());
}

bool is_recording(std::string_view bytes) { return bytes.starts_with(kMagic); }

Result<void> RecordingReader::State::read_header(std::string_view& bytes) {
  if (!is_recording(bytes)) return Error{"not a jvmbpf recording"};
  std::uint32_t version = 0;
  std::memcpy(&version, bytes.data() + kMagic.size(), sizeof(version));
  if (version < 1 || version > kFormatVersion) {
    return Error{fmt::format("it has format version {}, and this jvmbpf reads up to {}", version,
                             kFormatVersion)}
        .with_hint("use the jvmbpf that recorded it, or a newer one");
  }
  decoder.emplace(profile, version, memory_limit, spans == Spans::kKeep);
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
    damaged = header.size == 0 || std::max(header.size, header.full_size) > kMaxChunkSize;
    if (damaged || bytes.size() < sizeof(header) + header.size) break;
    const std::string_view body = bytes.substr(sizeof(header), header.size);
    damaged = checksum_of(header.full_size, body) != header.checksum ||
              !decompress(body, header.full_size);
    if (damaged) break;
    const ChunkDecoder::Outcome outcome = decoder->add(chunk, body.size());
    if (outcome == ChunkDecoder::Outcome::kTooLarge) {
      return Error{fmt::format("it needs more than {} of memory", format_size(memory_limit))}
          .with_hint("read it on a machine with more, or check where it came from");
    }
    damaged = outcome == ChunkDecoder::Outcome::kMalformed;
    if (damaged) break;
    bytes.remove_prefix(sizeof(header) + header.size);
    offset += sizeof(header) + header.size;
  }
  return {};
}

RecordingReader::RecordingReader(Profile& profile, std::size_t memory_limit, Spans spans)
    : state_(std::make_unique<State>(profile, memory_limit, spans)) {}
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

TimeRange RecordingReader::extent() const {
  return state_->decoder ? state_->decoder->extent() : TimeRange{};
}

Result<void> RecordingReader::finish(std::string_view file_name) {
  const State& state = *state_;
  if (!state.decoder) return Error{"it ends inside its header, and holds no samples"};
  label_from_spans(state.mark, state.profile);
  pass_wakers_back(state.mark, state.profile);
  if (state.decoder->finished() && state.pending.empty()) return {};
  const TimeRange whole = state.offset > kHeaderSize ? extent() : TimeRange{};
  state.profile.warnings.push_back(
      fmt::format("{} is {} at byte {}; showing the {} before that", to_valid_utf8(file_name),
                  state.damaged ? "damaged" : "cut short, or still being written,", state.offset,
                  format_duration(whole.to - whole.from)));
  return {};
}

}  // namespace jvmbpf
