#include "userspace/formats/recording/recording_writer.h"

#include <zstd.h>

#include <chrono>
#include <cstring>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "base/fd.h"
#include "userspace/formats/recording/messages.h"
#include "userspace/formats/recording/stack_encoder.h"
#include "userspace/profile/profile.h"

namespace jvmbpf {

using namespace recording;

struct RecordingWriter::State {
  State(const FrameTable& frames, Output sink) : output(std::move(sink)), stacks(frames) {}

  Result<void> compress(std::string_view bytes);
  Result<void> write_chunk();
  std::size_t number_of(const Labels* labels);

  Output output;
  // One stream runs through all chunks: a second's worth is too little to compress alone.
  std::unique_ptr<ZSTD_CCtx, DeleteWith<ZSTD_freeCCtx>> compressor{ZSTD_createCCtx()};
  StackEncoder stacks;
  ChunkBuffer chunk;
  std::string compressed;
  std::size_t full_size = 0;  // What `compressed` expands to.
  std::size_t chunk_samples = 0;
  Result<void> status;  // After a failure, the stream can't go on.

  std::vector<std::uint64_t> periods;  // By event.
  std::vector<CpuHistory> cpus;
  std::vector<std::string> cut_reasons{""};
  std::map<Labels, std::size_t> label_sets;
  std::size_t label_sets_written = 0;
  std::set<std::string> notes;
  std::uint32_t processes = 0;
  std::uint32_t threads = 0;
};

Result<void> RecordingWriter::State::compress(std::string_view bytes) {
  full_size += bytes.size();
  ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
  for (std::size_t pending = 1; pending != 0;) {
    const std::size_t used = compressed.size();
    compressed.resize(used + ZSTD_compressBound(bytes.size()));
    ZSTD_outBuffer out{compressed.data(), compressed.size(), used};
    pending = ZSTD_compressStream2(compressor.get(), &out, &in, ZSTD_e_flush);
    if (ZSTD_isError(pending) != 0) return Error{ZSTD_getErrorName(pending)};
    compressed.resize(out.pos);
  }
  return {};
}

Result<void> RecordingWriter::State::write_chunk() {
  // A large column gets a zstd block of its own, and so a code that fits its values.
  constexpr std::size_t kOwnBlockSize = 400;
  compressed.assign(sizeof(ChunkHeader), '\0');
  full_size = 0;
  std::string pending = std::exchange(chunk.fields, {});
  for (std::uint32_t column = 0; column < kColumnCount; ++column) {
    const std::string values = std::exchange(chunk.columns[column], {});
    if (values.find_first_not_of('\0') == std::string::npos && column != kSampleCpus) continue;
    if (std::max(pending.size(), values.size()) >= kOwnBlockSize) {
      TRY(compress(std::exchange(pending, {})));
    }
    protozero::pbf_writer{pending}.add_bytes(kFirstColumn + column, values);
  }
  TRY(compress(pending));
  const std::string_view body = std::string_view{compressed}.substr(sizeof(ChunkHeader));
  const auto full = static_cast<std::uint32_t>(full_size);
  const ChunkHeader header{static_cast<std::uint32_t>(body.size()), full, checksum_of(full, body)};
  std::memcpy(compressed.data(), &header, sizeof(header));
  chunk_samples = 0;
  stacks.restart_if_large(chunk);
  return output(compressed);
}

std::size_t RecordingWriter::State::number_of(const Labels* labels) {
  if (labels == nullptr || labels->empty()) return 0;
  constexpr std::size_t kRemembered = 4096;  // Each trace has a set of its own.
  if (label_sets.size() == kRemembered) label_sets.clear();
  const auto [entry, added] = label_sets.try_emplace(*labels, label_sets_written + 1);
  if (added) chunk.put(kLabelSet, encode_message(LabelSet{*labels}));
  label_sets_written += added ? 1 : 0;
  return entry->second;
}

static std::uint64_t encoded_duration(const NewSample& sample) {
  const auto duration = static_cast<std::uint64_t>(std::clamp<Nanos>(sample.duration, 0, kMaxTime));
  if (duration == 0) return kNoDuration;
  return duration == sample.weight ? std::uint64_t{kAsLongAsItWeighs} : duration + 1;
}

Result<RecordingWriter> RecordingWriter::create(const RecordingInfo& info, const FrameTable& frames,
                                                Output output) {
  auto state = std::make_unique<State>(frames, std::move(output));
  // These keep the compressor near 2.5 MB.
  for (const auto& [parameter, value] : {std::pair{ZSTD_c_compressionLevel, 9},
                                         {ZSTD_c_windowLog, kWindowLog},
                                         {ZSTD_c_hashLog, 17},
                                         {ZSTD_c_chainLog, 17}}) {
    ZSTD_CCtx_setParameter(state->compressor.get(), parameter, value);
  }
  std::string header{kMagic};
  header.append(reinterpret_cast<const char*>(&kFormatVersion), sizeof(kFormatVersion));
  TRY(state->output(header));
  state->chunk.put(kInfo, encode_message(info));
  return RecordingWriter{std::move(state)};
}

RecordingWriter::RecordingWriter(std::unique_ptr<State> state) : state_(std::move(state)) {}
RecordingWriter::RecordingWriter(RecordingWriter&&) noexcept = default;
RecordingWriter& RecordingWriter::operator=(RecordingWriter&&) noexcept = default;
RecordingWriter::~RecordingWriter() = default;

EventId RecordingWriter::add_event(const Event& event) {
  state_->chunk.put(kEvent, encode_message(event));
  state_->periods.push_back(event.period);
  return static_cast<EventId>(state_->periods.size() - 1);
}

ProcessId RecordingWriter::add_process(const Process& process) {
  const ProcessId id{state_->processes++};
  update_process(id, process);
  return id;
}

void RecordingWriter::update_process(ProcessId id, const Process& process) {
  state_->chunk.put(kProcess, encode_message(Numbered<Process>{raw(id), process}));
}

ThreadId RecordingWriter::add_thread(const Thread& thread) {
  const ThreadId id{state_->threads++};
  update_thread(id, thread);
  return id;
}

void RecordingWriter::update_thread(ThreadId id, const Thread& thread) {
  state_->chunk.put(kThread, encode_message(Numbered<Thread>{raw(id), thread}));
}

void RecordingWriter::add_sample(const NewSample& sample) {
  State& state = *state_;
  ChunkBuffer& chunk = state.chunk;
  const auto put_difference = [&](Column column, std::uint64_t value, std::uint64_t expected) {
    chunk.put(column, protozero::encode_zigzag64(static_cast<std::int64_t>(value - expected)));
  };
  if (sample.cpu >= state.cpus.size()) state.cpus.resize(sample.cpu + 1);
  // Rounded down also before the start, or a call's sample would end after its span.
  const auto time = std::chrono::floor<std::chrono::microseconds>(
      std::chrono::nanoseconds{std::clamp(sample.time, kMicrosecond - kMaxTime, kMaxTime)});
  const CpuHistory current{static_cast<std::uint64_t>(time.count()), raw(sample.thread)};
  const CpuHistory previous = std::exchange(state.cpus[sample.cpu], current);
  const std::uint64_t period = state.periods[raw(sample.event)];
  const auto frames = sample.frames.first(std::min(sample.frames.size(), kMaxStackDepth));
  const std::string_view reason =
      frames.size() < sample.frames.size() ? "too deep" : sample.cut_reason;
  const auto cut = static_cast<std::size_t>(std::ranges::find(state.cut_reasons, reason) -
                                            state.cut_reasons.begin());
  if (cut == state.cut_reasons.size())
    chunk.put(kCutReason, state.cut_reasons.emplace_back(reason));
  chunk.put(kSampleCpus, sample.cpu);
  put_difference(kSampleTimes, current.microseconds, previous.microseconds + period / kMicrosecond);
  chunk.put(kSampleThreads, current.thread == previous.thread ? 0 : current.thread + 1);
  chunk.put(kSampleEvents, raw(sample.event));
  put_difference(kSampleWeights, sample.weight, period);
  chunk.put(kSampleCuts, cut);
  chunk.put(kSampleStates, raw(sample.state));
  chunk.put(kSampleDurations, encoded_duration(sample));
  chunk.put(kSampleLabels, state.number_of(sample.labels));
  put_difference(kSampleSeenAfter, sample.seen_after / kMicrosecond, 0);
  chunk.put(kSampleFlags, sample.is_spread ? std::uint64_t{kIsSpread} : 0);
  const auto wakers = sample.wakers.first(std::min(sample.wakers.size(), kMostWakers));
  chunk.put(kSampleWakers, wakers.size());
  state.stacks.add(frames, chunk);
  for (const NewWaker& waker : wakers) {
    chunk.put(kWakerKinds, raw(waker.kind));
    chunk.put(kWakerThreads, waker.thread ? raw(*waker.thread) + 1 : 0);
    put_difference(kWakerTimes, (waker.time.from - sample.time) / kMicrosecond, 0);
    put_difference(kWakerTimes, (waker.time.to - sample.time - sample.duration) / kMicrosecond, 0);
    chunk.put(kWakerShares, waker.share - 1);
    state.stacks.add(std::span{waker.frames}.first(std::min(waker.frames.size(), kMaxStackDepth)),
                     chunk);
  }

  // A burst is split, so that no chunk comes near the readers' limit.
  if (++state.chunk_samples >= 200'000 ||
      chunk.fields.size() + chunk.columns[kStackSteps].size() >= kMaxChunkSize / 32) {
    if (state.status) state.status = state.write_chunk();
    if (!state.status) chunk = {};
  }
}

void RecordingWriter::add_gauge(const Gauge& gauge) {
  state_->chunk.put(kGauge, encode_message(gauge));
}

void RecordingWriter::add_span(const Span& span) { state_->chunk.put(kSpan, encode_message(span)); }

void RecordingWriter::add_lost(std::string_view cause, std::uint64_t count) {
  state_->chunk.put(kLost, encode_message(Lost{std::string{cause}, count}));
}

void RecordingWriter::add_note(std::string_view note) {
  if (state_->notes.emplace(note).second) state_->chunk.put(kNote, note);
}

void RecordingWriter::add_part(Nanos from, Nanos to) {
  state_->chunk.put(kPart, encode_message(TimeRange{from, to}));
}

void RecordingWriter::set_cost(const Cost& cost) { state_->chunk.put(kCost, encode_message(cost)); }

void RecordingWriter::set_whole_run() { state_->chunk.put(kWholeRun, std::uint64_t{1}); }

Result<void> RecordingWriter::flush(Nanos elapsed) {
  state_->chunk.put(kElapsed, static_cast<std::uint64_t>(std::max<Nanos>(elapsed, 0)));
  if (state_->status) state_->status = state_->write_chunk();
  return state_->status;
}

Result<void> RecordingWriter::finish(Nanos elapsed) {
  state_->chunk.put(kFinished, std::uint64_t{1});
  return flush(elapsed);
}

}  // namespace jvmbpf
