#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <array>
#include <set>

#include "base/text.h"
#include "userspace/formats/import/jfr_sample_reader.h"
#include "userspace/formats/import/jfr_timeline_reader.h"
#include "userspace/formats/import/readers.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMostUnreadTypes = 5;

bool is_vendors_sample(std::string_view type) {
  return type.ends_with("Sample") && !type.starts_with("jdk.") && !type.starts_with("profiler.") &&
         !type.starts_with("jvmbpf.");
}

// A file is a run of chunks, each with its own types and constants.
class JfrFileReader {
 public:
  JfrFileReader(const NextBlock& next_block, ImportBuilder& builder)
      : next_block_(next_block), builder_(builder) {}

  TimeRange read() {
    while (fill(1)) {
      fill(JfrHeader::kSize);
      check_version();
      const auto header = JfrHeader::of(pending_);
      if (!header) {
        add_fault(0, pending_.size() < JfrHeader::kSize);
        break;
      }
      const std::uint64_t size = header->size < JfrHeader::kSize ? UINT64_MAX : header->size;
      const bool is_cut = !fill(size);
      const std::string_view bytes = std::string_view{pending_}.substr(0, size);
      try {
        JfrChunkReader chunk{*header, bytes, builder_};
        read_chunk(chunk);
        if (!chunk.is_whole()) add_fault(is_cut ? bytes.size() : 0, is_cut);
      } catch (const JfrMalformed&) {
        add_fault(is_cut ? bytes.size() : 0, is_cut);
      }
      offset_ += bytes.size();
      pending_.erase(0, bytes.size());
    }
    return finish();
  }

 private:
  // Whether the file has that many bytes more.
  bool fill(std::uint64_t size) {
    while (pending_.size() < size) {
      const std::string_view block = next_block_();
      if (block.empty()) return false;
      builder_.check_room_for(3 * (pending_.size() + block.size()));  // While it grows.
      pending_ += block;
    }
    return true;
  }

  void check_version() const {
    if (offset_ > 0 || pending_.size() < 6 || pending_[5] == 1 || pending_[5] == 2) return;
    throw ImportRefused{
        Error{fmt::format("it has version {} of JFR's format, and jvmbpf reads 1 and 2",
                          static_cast<std::uint8_t>(pending_[5]))}
            .with_hint("Oracle's JDK 7 and 8 wrote version 0: record with OpenJDK 8u262 or later")};
  }

  void add_fault(std::size_t at, bool is_cut) {
    builder_.count_fault();
    if (!fault_.empty()) return;
    fault_ = fmt::format("is {} byte {}",
                         is_cut ? "cut short, or still being written, at" : "damaged after",
                         offset_ + at);
  }

  void read_chunk(JfrChunkReader& chunk) {
    const JfrWriter writer = writer_of(chunk);
    JfrSettings& settings = settings_.at(raw(writer));
    chunk.for_each_event([&](const JfrClass& type, const JfrValue& event) {
      if (type.name == "jdk.ActiveSetting") settings.take(event, chunk);
      if (type.name == "jdk.JVMInformation") processes_.describe(event);
      if (is_vendors_sample(type.name) && unread_.size() < kMostUnreadTypes)
        unread_.insert(type.name);
      if (type.name == "jdk.DataLoss") has_data_loss_ = true;
      if (type.name == "jdk.CPUInformation")
        builder_.info.cpus = static_cast<std::uint32_t>(event["hwThreads"].number());
    });

    JfrConstantsReader constants{writer, processes_, builder_};
    constants.depth_limit = settings.depth.value_or(SIZE_MAX);
    constants.tells_interpreted =
        writer != JfrWriter::kAsyncProfiler || declares_frame_type(chunk, "C1 compiled");
    JfrSampleReader samples{chunk, writer, settings, constants, builder_};
    chunk.for_each_event([&](const JfrClass& type, const JfrValue& event) {
      samples.take(type.name, event);
      timeline_.take(type.name, event, chunk.header, constants);
      if (type.name == "jdk.ExecutionSample" && writer == JfrWriter::kJdk) has_jdk_samples_ = true;
    });

    // Rates must not count the time whose events are gone.
    const Nanos start = chunk.header.start;
    Nanos end = start + chunk.header.duration;
    if (!chunk.is_whole() && (end == start || samples.last_time() < end))
      end = std::max(start, samples.last_time());
    parts_.push_back({start, end});
    builder_.hold(sizeof(TimeRange));
    if (writer == JfrWriter::kAsyncProfiler) marks_every_cut_ = false;
  }

  TimeRange finish() {
    if (!fault_.empty() && !builder_.has_samples()) {
      throw ImportRefused{Error{"it " + fault_ + ", and no sample in it is whole"}.with_hint(
          "copy it again, or have the JVM write one with `jcmd PID JFR.dump`")};
    }
    if (!fault_.empty()) builder_.warn(fault_ + "; showing what is whole");
    if (!unread_.empty())
      builder_.warn("also has events that jvmbpf doesn't read: " +
                    printable(absl::StrJoin(unread_, ", ")));
    if (has_data_loss_) builder_.warn("says that Flight Recorder dropped events, but not how many");
    if (has_jdk_samples_ && builder_.find_event("cpu-time") == nullptr) {
      builder_.note(
          "Flight Recorder samples only a few threads at a time, and only in Java code. Its CPU "
          "time "
          "is an estimate, without native code, the collector and the compilers.");
    }
    name_jfr_events(builder_);
    timeline_.finish();
    return builder_.finish({.format = "JFR",
                            .has_times = true,
                            .has_pids = processes_.have_pids(),
                            .has_threads = true,
                            .has_states = true,
                            .marks_every_cut = marks_every_cut_},
                           std::move(parts_), true);
  }

  const NextBlock& next_block_;
  ImportBuilder& builder_;
  std::string pending_;
  std::size_t offset_ = 0;               // In the file, of `pending_`.
  std::string fault_;                    // The first.
  std::array<JfrSettings, 3> settings_;  // By JfrWriter: async-profiler can add to the JDK's file.
  JfrProcesses processes_{builder_};
  JfrTimelineReader timeline_{builder_};
  std::vector<TimeRange> parts_;
  std::set<std::string> unread_;
  bool has_data_loss_ = false, has_jdk_samples_ = false, marks_every_cut_ = true;
};

}  // namespace

bool is_jfr(std::string_view head) { return head.starts_with(kJfrMagic); }

TimeRange read_jfr(const NextBlock& next_block, ImportBuilder& builder) {
  return JfrFileReader{next_block, builder}.read();
}

}  // namespace jvmbpf
