#pragma once

#include <fmt/core.h>
#include <zstd.h>

#include <array>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/text.h"
#include "tests/support/must.h"
#include "userspace/formats/recording/recording_format.h"
#include "userspace/formats/recording/recording_reader.h"
#include "userspace/formats/recording/recording_writer.h"

namespace jvmbpf::test {

using Lines = std::vector<std::string>;

constexpr Nanos kStart = 1'700'000'000 * kSecond;
constexpr std::uint64_t kPeriod = 1'003'009;

inline std::string describe_frame(const Frame& f) {
  return to_valid_utf8(fmt::format(";{}|{}|{}|{}|{}|{}|{}|{}", f.name, f.module, f.file,
                                   f.signature, f.line, raw(f.kind), f.flags, f.address));
}

inline std::string describe_sample(const NewSample& s, const FrameTable& frames) {
  std::string line = fmt::format("{} {} {} {} {} {} {} {} {}", raw(s.event), raw(s.thread),
                                 (s.time - (s.time < 0 ? 999 : 0)) / 1000, s.duration, s.weight,
                                 s.cpu, raw(s.state), s.is_spread, s.cut_reason);
  for (const auto& [key, value] : *s.labels) line += fmt::format(" {}={}", key, value);
  for (const FrameId id : s.frames) line += describe_frame(frames[id]);
  for (const NewWaker& waker : s.wakers) {
    line +=
        fmt::format(" by {} {} {} {} {}", raw(waker.kind), waker.time.from - s.time,
                    waker.time.to - s.time, waker.share, waker.thread ? raw(*waker.thread) + 1 : 0);
    for (const FrameId id : waker.frames) line += describe_frame(frames[id]);
  }
  return line;
}

inline Lines describe_samples(const Profile& p) {
  Lines lines;
  for (const Sample& s : p.samples) {
    std::vector<NewWaker> wakers;
    for (const Waker& each : p.wakers_of(s))
      wakers.push_back({each.kind, each.time, each.share, each.thread, p.frames_of(each.stack)});
    lines.push_back(describe_sample(
        {s.event, s.thread, s.time, s.weight, s.cpu, s.state, p.cut_reasons[s.cut],
         p.frames_of(s.stack), s.duration, s.is_spread, wakers, &p.labels[raw(s.labels)]},
        p.frames));
  }
  return lines;
}

// "TIME_MS PROCESS LEAF..ROOT WEIGHT" of each sample.
inline Lines sketch_samples(const Profile& profile) {
  Lines lines;
  for (const Sample& s : profile.samples) {
    std::string line =
        fmt::format("{} {}", s.time / kMillisecond,
                    profile.processes[raw(profile.threads[raw(s.thread)].process)].name);
    for (StackId id = s.stack; id != kEmptyStack; id = profile.stacks[raw(id)].parent) {
      line += fmt::format(" {}", profile.frames[profile.stacks[raw(id)].frame].name);
    }
    lines.push_back(fmt::format("{} {}", line, s.weight));
  }
  return lines;
}

// A recording in memory, with one process, two threads and two events.
struct MadeRecording {
  explicit MadeRecording(Nanos start = kStart, const std::string& name = "shop")
      : writer(must(RecordingWriter::create({.start_unix_time = start, .host = "box", .cpus = 4},
                                            frames, [this](std::string_view more) {
                                              bytes += more;
                                              return Result<void>{};
                                            }))) {
    writer.add_event({"cpu", "ns", kPeriod, Quantity::kCpuTime});
    writer.add_event({"alloc", "bytes", 0});
    const ProcessId process = writer.add_process({.pid = Pid{7}, .name = name});
    writer.add_thread({process, Pid{7}, "main"});
    writer.add_thread({process, Pid{8}, "worker"});
  }

  void add(Nanos time, std::string_view leaf) {
    const std::array stack{frames.intern({.name = leaf}), frames.intern({.name = "main"})};
    writer.add_sample({.time = time, .weight = 1, .frames = stack});
  }

  // Samples of every shape, in chunks.
  void add_random(std::uint32_t seed, int count) {
    constexpr std::string_view kTexts[] = {"", "a", "b;c", "\x1b[2J</script>", "\xff\xc0", "中文"};
    std::mt19937_64 random{seed};
    const auto text = [&] { return kTexts[random() % std::size(kTexts)]; };
    std::vector<FrameId> pool(1 + random() % 200);
    for (FrameId& id : pool) {
      id = frames.intern({text(), text(), text(), text(), static_cast<std::uint32_t>(random()),
                          static_cast<FrameKind>(random() % 8), static_cast<std::uint8_t>(random()),
                          random() % 2 * random()});
    }
    std::vector<FrameId> stack;
    for (int i = 0; i < count; ++i) {
      stack.erase(stack.begin(), stack.end() - static_cast<int>(random() % (stack.size() + 1)));
      while (random() % 4 != 0) stack.insert(stack.begin(), pool[random() % pool.size()]);
      const Labels labels =
          random() % 2 == 0 ? Labels{} : Labels{{"id", std::to_string(random() % 3)}};
      NewSample s{static_cast<EventId>(random() % 2),
                  static_cast<ThreadId>(random() % 2),
                  static_cast<Nanos>(random() % 1'000'000'000'000) - 100 * kSecond,
                  random() % 2 == 0 ? kPeriod : random(),
                  static_cast<std::uint16_t>(random() % 300),
                  static_cast<ThreadState>(random() % 4),
                  random() % 4 == 0 ? "too deep" : "",
                  stack,
                  static_cast<Nanos>(random() % 3 * kPeriod),
                  random() % 4 == 0,
                  {},
                  &labels};
      std::vector<NewWaker> wakers(random() % 2 * (random() % 3));
      for (NewWaker& waker : wakers) {
        const auto some_time = [&] { return static_cast<Nanos>(random() % 1000) * kMicrosecond; };
        waker = {static_cast<WakerKind>(random() % 8),
                 {s.time - some_time(), s.time + s.duration + some_time()},
                 static_cast<std::uint32_t>(random()),
                 random() % 2 == 0 ? std::optional{ThreadId{1}} : std::nullopt,
                 {pool.begin(), pool.begin() + static_cast<int>(random() % 2)}};
      }
      s.wakers = wakers;
      writer.add_sample(s);
      expected.push_back(describe_sample(s, frames));
      if (random() % 10 != 0) continue;
      must(writer.flush(i * kSecond));
      samples_by_end[bytes.size()] = expected.size();
    }
    must(writer.finish(count * kSecond));
  }

  // The samples of the chunks that end within `size` bytes.
  [[nodiscard]] Lines whole_within(std::size_t size) const {
    const auto count = static_cast<int>(std::prev(samples_by_end.upper_bound(size))->second);
    return {expected.begin(), expected.begin() + count};
  }

  FrameTable frames;
  std::string bytes;
  Lines expected;
  std::map<std::size_t, std::size_t> samples_by_end{{0, 0}};
  RecordingWriter writer;
};

inline Result<Profile> read_bytes(std::string_view bytes, std::size_t piece = SIZE_MAX) {
  Profile profile;
  RecordingReader reader{profile};
  for (; !bytes.empty(); bytes.remove_prefix(std::min(piece, bytes.size()))) {
    TRY(reader.feed(bytes.substr(0, piece)));
  }
  TRY(reader.finish("test.data"));
  return profile;
}

inline std::string error_of(const Result<Profile>& result) {
  return result ? "" : result.error().text();
}

inline std::string file_of_chunk(const std::string& chunk) {
  std::string body(ZSTD_compressBound(chunk.size()), '\0');
  body.resize(ZSTD_compress(body.data(), body.size(), chunk.data(), chunk.size(), 1));
  const auto full_size = static_cast<std::uint32_t>(chunk.size());
  const recording::ChunkHeader header{static_cast<std::uint32_t>(body.size()), full_size,
                                      recording::checksum_of(full_size, body)};
  return MadeRecording{}.bytes +
         std::string{reinterpret_cast<const char*>(&header), sizeof(header)} + body;
}

}  // namespace jvmbpf::test
