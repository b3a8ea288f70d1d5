// recording.proto is the format's documentation, so protoc must read by it what the writer emits.

#include <gmock/gmock.h>
#include <re2/re2.h>

#include <cstring>
#include <memory>

#include "base/file.h"
#include "tests/profile/made_recording.h"
#include "tests/support/child.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {
namespace {

// Protobuf messages that follow one another read as one.
std::string all_chunks_of(std::string_view file) {
  const std::unique_ptr<ZSTD_DCtx, DeleteWith<ZSTD_freeDCtx>> stream{ZSTD_createDCtx()};
  std::string chunks;
  for (file.remove_prefix(recording::kHeaderSize); !file.empty();) {
    recording::ChunkHeader header{};
    std::memcpy(&header, file.data(), sizeof(header));
    chunks.resize(chunks.size() + header.full_size);
    ZSTD_inBuffer in{file.data() + sizeof(header), header.size, 0};
    ZSTD_outBuffer out{chunks.data(), chunks.size(), chunks.size() - header.full_size};
    ZSTD_decompressStream(stream.get(), &out, &in);
    file.remove_prefix(sizeof(header) + header.size);
  }
  return chunks;
}

// In one line.
std::string decoded_by_protoc(const std::string& file) {
  const TempDir folder;
  std::string text = output_of(
      {"sh", "-c", R"(protoc -I "$0" --decode=jvmbpf.Chunk recording.proto <"$1")",
       source_path("userspace/formats/recording"), folder.write("chunks", all_chunks_of(file))});
  RE2::GlobalReplace(&text, R"(\s+)", " ");
  return text;
}

std::string recording_with_every_field() {
  std::string bytes;
  FrameTable frames;
  auto writer =
      must(RecordingWriter::create({1, "line", "0.1", "box", "6.1", "x86", "model", "tsc", 2, 3},
                                   frames, [&](std::string_view more) {
                                     bytes += more;
                                     return Result<void>{};
                                   }));
  writer.add_event({"cpu", "ns", 0, Quantity::kCpuTime});
  const EventId event = writer.add_event(
      {"io", "ns", 2000, Quantity::kIoTime, Timing::kInterval, LeafKind::kPathOrPeer, "some"});
  writer.add_process({});
  const ProcessId process = writer.add_process({Pid{7},
                                                "shop",
                                                "/a",
                                                "web",
                                                "pod",
                                                "prod",
                                                JvmInfo{"17", "VM", "auto", true, 9, 8, {"-Xint"}},
                                                {"a note"},
                                                5,
                                                "cart",
                                                "c0ffee",
                                                true});
  writer.add_thread({});
  const ThreadId thread = writer.add_thread({process, Pid{8}, "main", 8});
  const FrameId leaf =
      frames.intern({"leaf", "lib", "", "()V", 12, FrameKind::kC2, kFrameInferred, 77});
  const FrameId root = frames.intern({"leaf", "lib", "", "()V", 13});
  const Labels labels{{"request", "GET /"}};
  const NewWaker waker{WakerKind::kLockHolder, {-5000, -4000}, 3, thread, {leaf}};
  writer.add_sample({event,
                     thread,
                     -5000,
                     2007,
                     3,
                     ThreadState::kSleeping,
                     "too deep",
                     std::array{leaf, root},
                     40,
                     true,
                     {&waker, 1},
                     &labels,
                     -9000});
  writer.add_gauge({"threads", process, 4, -6});
  writer.add_span({"gc", "young", process, thread, -10, 11, {{"cause", "full"}}, 12, 5});
  writer.add_lost("late", 2);
  writer.add_note("of the machine");
  writer.add_part(1, 2);
  writer.set_cost({1, 2, 3});
  writer.set_whole_run();
  must(writer.finish(99));
  return bytes;
}

TEST(Schema, NamesAndTypesEveryFieldThatTheWriterEmits) {
  SKIP_UNLESS(on_path("protoc"), "needs protoc");
  EXPECT_EQ(decoded_by_protoc(recording_with_every_field()),
            R"(info { start_unix_time: 1 command_line: "line" jvmbpf_version: "0.1" host: "box" )"
            R"(kernel: "6.1" architecture: "x86" cpu_model: "model" clock_source: "tsc" cpus: 2 )"
            R"(memory_bytes: 3 } events { name: "cpu" unit: "ns" quantity: CPU_TIME } )"
            R"(events { name: "io" unit: "ns" period: 2000 quantity: IO_TIME timing: INTERVAL )"
            R"(leaf: PATH_OR_PEER sees_only: "some" } processes { } processes { id: 1 pid: 7 )"
            R"(name: "shop" cgroup: "/a" container: "web" pod: "pod" pod_namespace: "prod" )"
            R"(jvm { version: "17" vm_name: "VM" mode: "auto" agent: true audited: 9 agreed: 8 )"
            R"(flags: "-Xint" } notes: "a note" key: 5 service: "cart" container_id: "c0ffee" )"
            R"(ended_earlier: true } )"
            R"(threads { } )"
            R"(threads { id: 1 process: 1 tid: 8 name: "main" virtual_id: 8 } )"
            R"(gauges { name: "threads" process: 1 time: 4 value: -6 } )"
            R"(spans { kind: "gc" name: "young" process: 1 thread: 1 start: -10 duration: 11 )"
            R"(details { key: "cause" value: "full" } cut_off: 12 cut_before: 5 } )"
            R"(lost { cause: "late" count: 2 } )"
            R"(notes: "of the machine" cost { cpu_time: 1 peak_rss_bytes: 2 bpf_map_bytes: 3 } )"
            R"(elapsed: 99 finished: true strings: "leaf" strings: "lib" strings: "" )"
            R"x(strings: "()V" cut_reasons: "too deep" parts { from: 1 to: 2 } )x"
            R"(label_sets { labels { key: "request" value: "GET /" } } whole_run: true )"
            R"(frame_functions: 0 frame_functions: 1 frame_lines: 13 frame_lines: 12 )"
            R"(frame_kinds: 0 frame_kinds: 0 frame_kinds: 4 frame_kinds: 8 )"
            R"(stack_steps: 1 stack_steps: 1 stack_steps: 0 stack_steps: 2 stack_steps: 0 )"
            R"(stack_frames: 2 sample_cpus: 3 sample_times: -7 sample_threads: 2 sample_events: 1 )"
            R"(sample_weights: 7 sample_cuts: 1 sample_states: 2 sample_durations: 41 )"
            R"(sample_flags: 1 sample_labels: 1 frame_addresses: 0 frame_addresses: 77 )"
            R"(sample_seen_after: -9 sample_wakers: 1 waker_kinds: 1 waker_threads: 2 )"
            R"(waker_shares: 2 )");
}

// Some columns are left out until they have more than zeros, and the tree restarts when it is
// large.
TEST(Schema, HasNoFieldThatTheWriterNeverEmits) {
  SKIP_UNLESS(on_path("protoc"), "needs protoc");
  MadeRecording made;
  std::vector<FrameId> deep(recording::kMaxStackDepth, made.frames.intern({.name = "descend"}));
  for (int i = 0; i < 92; ++i) {
    deep.back() = made.frames.intern({.name = std::to_string(i)});
    made.writer.add_sample({.frames = deep});
  }
  made.add_random(1, 20);
  const std::string text =
      decoded_by_protoc(made.bytes) + decoded_by_protoc(recording_with_every_field());
  EXPECT_FALSE(RE2::PartialMatch(text, R"( \d+(:| \{))")) << "protoc found a field with no name";
  const std::string schema =
      must(read_file(source_path("userspace/formats/recording/recording.proto")));
  re2::StringPiece rest{schema};
  int fields = 0;
  for (std::string name; RE2::FindAndConsume(&rest, R"( ([a-z_]+) = \d+;)", &name); ++fields) {
    EXPECT_TRUE(RE2::PartialMatch(text, "(^| )" + name + "(:| \\{)")) << name;
  }
  EXPECT_GT(fields, 80);
}

}  // namespace
}  // namespace jvmbpf::test
