// A recording, given as its decompressed chunks, so that no mutation dies at a checksum.
#include <absl/strings/str_split.h>
#include <zstd.h>

#include <array>
#include <memory>

#include "base/fd.h"
#include "symbolizer/jit/record_reader.h"
#include "tests/fuzz/targets/shown_profile.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/must.h"
#include "userspace/formats/recording/recording_format.h"
#include "userspace/formats/recording/recording_reader.h"
#include "userspace/formats/recording/recording_writer.h"
#include "userspace/profile/file_series.h"
#include "userspace/profile/jvm_timeline.h"
#include "userspace/profile/request_span.h"
#include "userspace/query/during.h"

namespace jvmbpf::test {
namespace {

using recording::ChunkHeader;

constexpr const char* kChunkSeparator = "<CHUNK>";
enum Packing : std::uint8_t { kChunks, kChunksTwice, kWholeFile, kPackings };

// Each chunk becomes a zstd block that is stored as it is.
std::string file_of_chunks(std::string_view chunks) {
  std::string file = std::string{recording::kMagic} + bytes_of(kFormatVersion);
  std::string body{"\x28\xb5\x2f\xfd\0\x50", 6};  // The header of a frame with a 1 MB window.
  for (const absl::string_view chunk :
       absl::StrSplit(absl::string_view{chunks.data(), chunks.size()}, kChunkSeparator)) {
    const auto size = static_cast<std::uint32_t>(chunk.size());
    body.append(bytes_of(size << 3), 0, 3).append(chunk.data(), size);
    file += bytes_of(ChunkHeader{static_cast<std::uint32_t>(body.size()), size,
                                 recording::checksum_of(size, body)});
    file += std::exchange(body, {});
  }
  return file;
}

template <typename Visit>
void for_each_body(std::string_view file, Visit visit) {
  RecordReader reader{file};
  for (reader.take_bytes(recording::kHeaderSize); !reader.at_end();) {
    const auto header = reader.take<ChunkHeader>();
    const std::string_view body = reader.take_bytes(header.size);
    if (reader.ok()) visit(header, body);
  }
}

std::string with_right_checksums(std::string_view file) {
  std::string mended{file};
  for_each_body(file, [&](ChunkHeader header, std::string_view body) {
    header.checksum = recording::checksum_of(header.full_size, body);
    mended.replace(body.data() - file.data() - sizeof(header), sizeof(header), bytes_of(header));
  });
  return mended;
}

std::string chunks_of_file(std::string_view file) {
  const std::unique_ptr<ZSTD_DCtx, DeleteWith<ZSTD_freeDCtx>> context{ZSTD_createDCtx()};
  std::string chunks;
  for_each_body(file, [&](const ChunkHeader& header, std::string_view body) {
    std::string chunk(header.full_size, '\0');
    ZSTD_inBuffer in{body.data(), body.size(), 0};
    ZSTD_outBuffer out{chunk.data(), chunk.size(), 0};
    ZSTD_decompressStream(context.get(), &out, &in);
    chunks += (chunks.empty() ? "" : kChunkSeparator) + chunk;
  });
  return chunks;
}

// Has every kind of message. A mutation can't lengthen a number, so `scale` gives it long ones.
std::string seed_recording(const Event& event, std::int64_t scale) {
  FrameTable frames;
  std::string file;
  auto writer = must(RecordingWriter::create(
      {.start_unix_time = 1'700'000'000 * kSecond, .cpus = 2}, frames, [&](std::string_view bytes) {
        file += bytes;
        return Result<void>{};
      }));
  writer.add_event(event);
  const ProcessId process = writer.add_process(
      {Pid{7}, "shop", "/a", "web", "p", "n", JvmInfo{"17", "VM", "auto", true, 9, 8, {"-Xmx1g"}}});
  const ThreadId thread = writer.add_thread({process, Pid{8}, "main"});
  writer.add_thread({process, Pid{9}, "GC Thread#0"});
  const std::array stack{
      frames.intern({.name = "read", .kind = FrameKind::kKernel}),
      frames.intern({.name = "byte[]", .kind = FrameKind::kLabel}),
      frames.intern({"a.B.c", "", "B.java", "([ILa/B;)V", 3, FrameKind::kInlined}),
      frames.intern({"a.B.main", "", "B.java", "()V", 4, FrameKind::kInterpreted}),
      frames.intern({"start", "/lib/libc.so", "", "(int)", 0, FrameKind::kNative})};
  const Labels labels{{"request", "GET /"}};
  for (std::uint16_t i = 0; i < 6; ++i) {
    const std::array<NewWaker, 2> wakers{
        {{WakerKind::kPeer, {i * scale, (i + 1) * scale}, 1, {}, {stack[1]}},
         {WakerKind::kLockHolder,
          {0, 6 * scale},
          7,
          static_cast<ThreadId>(1 - i % 2),
          {stack.begin(), stack.end()}}}};
    writer.add_sample({{},
                       static_cast<ThreadId>(i % 2),
                       i * scale,
                       static_cast<std::uint64_t>(scale),
                       i,
                       static_cast<ThreadState>(i % 4),
                       i == 3 ? "too deep" : "",
                       std::span{stack}.subspan(i % 3),
                       i / 2 * scale,
                       i == 4,
                       std::span{wakers}.last(i % 3),
                       i == 1 ? &labels : nullptr});
    if (i == 2) must(writer.flush(scale));
  }
  for (const char* name : {kGaugeIdle, kGaugeGcTime, kGaugeGcTime, kGaugeThrottled}) {
    writer.add_gauge({name, process, scale, -scale});
  }
  const std::string number = std::to_string(scale);
  writer.add_span({kSpanGcPause, "G1 Young", process, {}, scale, scale, {{"heap_after", number}}});
  writer.add_span({kSpanCompilation, "a.B.c", process, {}, scale, scale, {{"tier", "4"}}});
  for (const char* kind : {kSpanCall, kSpanVmStop, kSpanDeoptimization, kSpanApi, kSpanRequest,
                           kSpanTask, event.name.c_str()}) {
    writer.add_span({kind,
                     "a.B.c",
                     process,
                     thread,
                     0,
                     scale,
                     {{"bytes", number}, {kDetailStopping, number}, {"served_to_us", number}}});
  }
  writer.add_lost("ring full", scale);
  writer.add_note("note");
  writer.set_cost({scale, 2, 3});
  must(writer.finish(6 * scale));
  return file;
}

std::vector<std::string> recording_seeds() {
  const std::array<Event, 6> events{
      {{"cpu", "ns", kMillisecond, Quantity::kCpuTime},
       {"wall", "ns", kMillisecond, Quantity::kWallTime, Timing::kInterval},
       {"alloc", "bytes", 0, Quantity::kAllocatedHeap, Timing::kInstant, LeafKind::kClass},
       {"lock", "ns", 0, Quantity::kLockWaitTime, Timing::kInterval, LeafKind::kClass},
       {"io", "ns", 0, Quantity::kIoTime, Timing::kInterval, LeafKind::kPathOrPeer},
       {"java:a.B.c", "count", 1, Quantity::kCallTime, Timing::kInterval}}};
  std::vector<std::string> seeds;
  for (std::uint8_t output = 0; output < output_count(); ++output) {
    const std::string showing = bytes_of(Showing{.output = output});
    for (const Nanos scale : {kSecond, Nanos{1} << 56}) {
      for (const Event& event : {events[0], events[1 + (output + scale) % 5]}) {
        seeds.push_back(bytes_of(kChunks) + showing + chunks_of_file(seed_recording(event, scale)));
      }
    }
  }
  for (const Event& event : {events[1], events[3]}) {
    seeds.push_back(bytes_of(kChunks) + bytes_of(Showing{.options = 0x3000}) +
                    chunks_of_file(seed_recording(event, kSecond)));
  }
  seeds.push_back(bytes_of(kChunksTwice) + seeds[0].substr(1));
  seeds.push_back(bytes_of(kWholeFile) + bytes_of(Showing{}) + seed_recording(events[0], kSecond));
  return seeds;
}

bool run_recording(std::string_view input) {
  RecordReader reader{input};
  const int packing = reader.take<std::uint8_t>() % kPackings;
  const auto showing = reader.take<Showing>();
  const std::string file =
      packing == kWholeFile ? with_right_checksums(reader.rest()) : file_of_chunks(reader.rest());
  Profile profile;
  for (int copy = 0; copy < (packing == kChunksTwice ? 2 : 1); ++copy) {
    RecordingReader recording{profile, 64 << 20};
    if (!recording.feed(file) || !recording.finish("input")) return false;
  }
  if (packing == kChunksTwice) join_files(profile);
  check_and_show(profile, showing);
  return profile.warnings.empty() && !profile.samples.empty();
}

}  // namespace

const FuzzTarget kRecordingTarget{"recording", recording_seeds, run_recording};

}  // namespace jvmbpf::test
