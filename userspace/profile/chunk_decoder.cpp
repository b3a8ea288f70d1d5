#include "userspace/profile/chunk_decoder.h"

#include <protozero/pbf_reader.hpp>

#include "base/text.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/messages.h"

namespace jvmbpf::recording {
namespace {

// protozero reports malformed input by throwing, so our own checks do too. add() catches both.
struct Malformed : protozero::exception {};

void require(bool condition) {
  if (!condition) throw Malformed{};
}

auto& entry_of(auto& table, std::uint64_t number) {
  require(number < table.size());
  return table[number];
}

template <typename T>
T value_of(const std::optional<T>& value) {
  if (!value) throw Malformed{};
  return *value;
}

Nanos checked_time(Nanos time) {
  require(time >= -kMaxTime && time <= kMaxTime);
  return time;
}

template <typename T, typename Id>
void store_numbered(Numbered<T> entry, std::vector<Id>& ids, std::vector<T>& table) {
  if (entry.id == ids.size()) {
    ids.push_back(static_cast<Id>(table.size()));
    table.emplace_back();
  }
  table[raw(entry_of(ids, entry.id))] = std::move(entry.value);
}

}  // namespace

bool ChunkDecoder::add(std::string_view chunk) {
  const std::size_t earlier_samples = profile_.samples.size();
  try {
    columns_ = {};
    bool finished = false;
    for (protozero::pbf_reader reader{chunk.data(), chunk.size()}; reader.next();) {
      const std::uint32_t field = reader.tag();
      require(started_ != (field == kInfo));
      if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const auto bytes = reader.get_view();
        read_message(field, {bytes.data(), bytes.size()});
      } else if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        const std::int64_t value = reader.get_int64();
        if (field == kElapsed) extend_to(checked_time(value));
        if (field == kFinished) finished = true;
        if (field == kRestartStacks) nodes_.resize(1);
      } else {
        reader.skip();
      }
    }
    while (!columns_[kSampleCpus].empty()) read_sample();
    finished_ = finished;
    return true;
  } catch (const protozero::exception&) {
    profile_.samples.resize(earlier_samples);
    return false;
  }
}

void ChunkDecoder::start(const RecordingInfo& info) {
  require(info.start_unix_time >= 0 && info.start_unix_time <= 8 * kMaxTime);
  if (profile_.format_version == 0) profile_.info = info;
  profile_.format_version = kFormatVersion;
  if (info.start_unix_time < profile_.info.start_unix_time) {
    move_start_back(profile_, info.start_unix_time);
  }
  offset_ = info.start_unix_time - profile_.info.start_unix_time;
  profile_.recorded.push_back({offset_, offset_});
  earlier_cost_ = profile_.cost;
  started_ = true;
}

void ChunkDecoder::extend_to(Nanos elapsed) {
  elapsed_ = std::max(elapsed_, elapsed);
  if (!has_parts_) profile_.recorded.back() = extent();
  profile_.duration = std::max(profile_.duration, extent().to);
}

// The first part takes the place of the whole extent.
void ChunkDecoder::add_part(Nanos from, Nanos to) {
  require(from >= 0 && from <= to && to <= kMaxTime);
  require(!has_parts_ || offset_ + from > profile_.recorded.back().to);
  if (!std::exchange(has_parts_, true)) profile_.recorded.pop_back();
  profile_.recorded.push_back({offset_ + from, offset_ + to});
  extend_to(to);
}

void ChunkDecoder::read_message(std::uint32_t field, std::string_view bytes) {
  switch (field) {
    case kInfo:
      return start(decode_message<RecordingInfo>(bytes));
    case kEvent: {
      const auto event = decode_message<Event>(bytes);
      events_.push_back(value_of(intern_event(profile_, event)));
      return periods_.push_back(event.period);
    }
    case kProcess:
      return store_numbered(decode_message<Numbered<Process>>(bytes), processes_,
                            profile_.processes);
    case kThread: {
      auto thread = decode_message<Numbered<Thread>>(bytes);
      thread.value.process = entry_of(processes_, raw(thread.value.process));
      return store_numbered(std::move(thread), threads_, profile_.threads);
    }
    case kGauge: {
      auto gauge = decode_message<Gauge>(bytes);
      if (gauge.process) gauge.process = entry_of(processes_, raw(*gauge.process));
      gauge.time = checked_time(gauge.time) + offset_;
      return profile_.gauges.push_back(std::move(gauge));
    }
    case kSpan: {
      auto span = decode_message<Span>(bytes);
      span.process = entry_of(processes_, raw(span.process));
      if (span.thread) span.thread = entry_of(threads_, raw(*span.thread));
      span.start = checked_time(span.start) + offset_;
      checked_time(span.duration);
      return profile_.spans.push_back(std::move(span));
    }
    case kLost: {
      const auto lost = decode_message<Lost>(bytes);
      profile_.lost[lost.cause] += lost.count;
      return;
    }
    case kPart: {
      const auto part = decode_message<TimeRange>(bytes);
      return add_part(part.from, part.to);
    }
    case kNote:
      return profile_.notes.push_back(to_valid_utf8(bytes));
    case kCost: {
      const auto cost = decode_message<Cost>(bytes);
      profile_.cost = {earlier_cost_.cpu_time + checked_time(cost.cpu_time),
                       std::max(earlier_cost_.peak_rss_bytes, cost.peak_rss_bytes),
                       std::max(earlier_cost_.bpf_map_bytes, cost.bpf_map_bytes)};
      return;
    }
    case kString:
      require(bytes.size() <= kMaxStringSize);
      return strings_.push_back(to_valid_utf8(bytes));
    case kCutReason:
      return cuts_.push_back(value_of(intern_cut_reason(profile_, to_valid_utf8(bytes))));
    default:
      if (field - kFirstColumn < kColumnCount) columns_[field - kFirstColumn] = bytes;
  }
}

std::uint64_t ChunkDecoder::next(Column column) {
  std::string_view& rest = columns_[column];
  if (rest.empty()) return 0;
  const char* position = rest.data();
  const char* end = position + rest.size();
  const std::uint64_t value = protozero::decode_varint(&position, end);
  rest = {position, end};
  return value;
}

void ChunkDecoder::read_sample() {
  const auto difference = [&](Column column) {
    return static_cast<std::uint64_t>(protozero::decode_zigzag64(next(column)));
  };
  Sample sample;
  sample.cpu = static_cast<std::uint16_t>(next(kSampleCpus));
  if (sample.cpu >= cpus_.size()) cpus_.resize(sample.cpu + 1);
  CpuHistory& cpu = cpus_[sample.cpu];
  const std::uint64_t event = next(kSampleEvents);
  sample.event = entry_of(events_, event);
  cpu.microseconds += periods_[event] / kMicrosecond + difference(kSampleTimes);
  require(cpu.microseconds <= kMaxTime / kMicrosecond);
  sample.time = offset_ + static_cast<Nanos>(cpu.microseconds) * kMicrosecond;
  if (const auto thread = next(kSampleThreads)) cpu.thread = static_cast<std::uint32_t>(thread - 1);
  sample.thread = entry_of(threads_, cpu.thread);
  sample.weight = periods_[event] + difference(kSampleWeights);
  sample.cut = entry_of(cuts_, next(kSampleCuts));
  sample.state = static_cast<ThreadState>(
      std::min<std::uint64_t>(next(kSampleStates), raw(ThreadState::kDiskWait)));
  sample.stack = read_stack();
  profile_.samples.push_back(sample);
}

StackId ChunkDecoder::read_stack() {
  const std::uint64_t base = next(kStackBases);
  auto [frame, depth] = entry_of(nodes_, base);
  // The file's nodes are the profile's last ones.
  auto stack =
      base == 0 ? kEmptyStack : static_cast<StackId>(profile_.stacks.size() - nodes_.size() + base);
  for (std::uint64_t step = next(kStackSteps); step != kEndOfStack; step = next(kStackSteps)) {
    Successors& known = successors_[frame];
    if (step >= kFirstRank) {
      frame = entry_of(known.frames(), step - kFirstRank);
      known.promote(step - kFirstRank);
    } else {
      if (step == kNewFrame) define_frame();
      const std::uint64_t number = step == kNewFrame ? frames_.size() - 1 : next(kStackFrames);
      require(number > 0 && number < frames_.size());
      frame = static_cast<std::uint32_t>(number);
      known.add(frame);
    }
    require(++depth <= kMaxStackDepth && profile_.stacks.size() < UINT32_MAX);
    nodes_.push_back({frame, depth});
    profile_.stacks.push_back({stack, frames_[frame]});
    stack = static_cast<StackId>(profile_.stacks.size() - 1);
  }
  return stack;
}

void ChunkDecoder::define_frame() {
  std::uint64_t function = next(kFrameFunctions);
  if (function == 0) {
    Frame texts;
    for (std::string_view* text : {&texts.name, &texts.module, &texts.file, &texts.signature}) {
      const std::uint64_t reference = next(kFunctionStrings);
      *text = entry_of(strings_, reference == 0 ? ++strings_used_ : reference);
    }
    function = functions_.size();
    functions_.push_back(texts);
  }
  Frame frame = entry_of(functions_, function);
  frame.line = static_cast<std::uint32_t>(next(kFrameLines));
  const std::uint64_t kind = next(kFrameKinds);
  frame.kind = kind <= raw(FrameKind::kLabel) ? static_cast<FrameKind>(kind) : FrameKind::kNative;
  frame.flags = static_cast<std::uint8_t>(next(kFrameKinds));
  frames_.push_back(profile_.frames.intern(frame));
  successors_.emplace_back();
}

}  // namespace jvmbpf::recording
