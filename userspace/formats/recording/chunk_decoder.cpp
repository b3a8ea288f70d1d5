#include "userspace/formats/recording/chunk_decoder.h"

#include <protozero/pbf_reader.hpp>

#include "base/text.h"
#include "userspace/formats/recording/format_1.h"
#include "userspace/formats/recording/messages.h"
#include "userspace/profile/merge.h"

namespace jvmbpf::recording {
namespace {

// protozero reports malformed input by throwing, so our own checks do too. add() catches both.
struct Malformed : protozero::exception {};
struct TooLarge : protozero::exception {};

// About the most memory that each takes once it is decoded. A vector can be half empty.
constexpr std::size_t kHeldBySample = 2 * sizeof(Sample);
constexpr std::size_t kHeldByStackNode = 4 * sizeof(StackNode);
constexpr std::size_t kHeldByFrame = 256;
// Bytes beyond this count as memory even if nothing keeps them, which bounds the time too.
constexpr std::size_t kUsualExpansion = 200;

// In a list or a map, two bytes of a message can be a whole string.
std::size_t held_by_message(std::uint32_t field, std::size_t size) {
  if (field - kFirstColumn < kColumnCount) return 0;
  const bool has_list = field == kProcess || field == kSpan || field == kLabelSet;
  return has_list ? 256 + 16 * size : 128 + 3 * size;
}

std::size_t held_by(const Span& span) {
  constexpr std::size_t kMapNode = 128;
  std::size_t bytes = 2 * sizeof(Span) + span.kind.size() + span.name.size();
  for (const auto& [key, value] : span.details) bytes += kMapNode + key.size() + value.size();
  return bytes;
}

template <typename Enum>
Enum known_or_first(Enum value, Enum last) {
  return value <= last ? value : Enum{};
}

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

ChunkDecoder::Outcome ChunkDecoder::add(std::string_view chunk, std::size_t compressed_size) {
  const std::size_t earlier_samples = profile_.samples.size();
  const std::size_t earlier_spans = profile_.spans.size();
  try {
    hold(chunk.size() - std::min(chunk.size(), kUsualExpansion * compressed_size));
    columns_ = {};
    bool finished = false;
    bool is_whole_run = false;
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
        if (field == kWholeRun) is_whole_run = value != 0;
        if (field == kRestartStacks) nodes_.resize(1);
      } else {
        reader.skip();
      }
    }
    hold(kHeldBySample * columns_[kSampleCpus].size());
    while (!columns_[kSampleCpus].empty()) read_sample();
    if (version_ == 1) upgrade_format_1_samples(profile_, earlier_samples, earlier_spans);
    finished_ = finished;
    if (finished && is_whole_run) {
      profile_.run_length = profile_.recorded.back().to - profile_.recorded.back().from;
    }
    return Outcome::kAdded;
  } catch (const TooLarge&) {
    profile_.samples.resize(earlier_samples);
    return Outcome::kTooLarge;
  } catch (const protozero::exception&) {
    profile_.samples.resize(earlier_samples);
    return Outcome::kMalformed;
  }
}

void ChunkDecoder::hold(std::size_t bytes) {
  if (bytes > memory_left_) throw TooLarge{};
  memory_left_ -= bytes;
}

// A new version of an entry frees the one before.
void ChunkDecoder::replace_held(std::vector<std::size_t>& held, std::uint32_t id,
                                std::size_t bytes) {
  if (id == held.size()) held.push_back(0);
  memory_left_ += std::exchange(entry_of(held, id), bytes);
}

void ChunkDecoder::add_event(Event event) {
  if (version_ == 1) event = upgrade_format_1_event(event);
  event.quantity = known_or_first(event.quantity, Quantity::kResidentMemory);
  event.timing = known_or_first(event.timing, Timing::kSnapshot);
  event.leaf = known_or_first(event.leaf, LeafKind::kOwner);
  events_.push_back(value_of(intern_event(profile_, event)));
  periods_.push_back(event.period);
}

void ChunkDecoder::start(const RecordingInfo& info) {
  require(info.start_unix_time >= 0 && info.start_unix_time <= 8 * kMaxTime);
  if (profile_.recorded.empty()) {
    profile_.info = info;
    profile_.format_version = version_;
  }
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
  const std::size_t held = held_by_message(field, bytes.size());
  hold(held);
  switch (field) {
    case kInfo:
      return start(decode_message<RecordingInfo>(bytes));
    case kEvent:
      return add_event(decode_message<Event>(bytes));
    case kProcess: {
      auto process = decode_message<Numbered<Process>>(bytes);
      replace_held(held_by_process_, process.id, held);
      return store_numbered(std::move(process), processes_, profile_.processes);
    }
    case kThread: {
      auto thread = decode_message<Numbered<Thread>>(bytes);
      thread.value.process = entry_of(processes_, raw(thread.value.process));
      replace_held(held_by_thread_, thread.id, held);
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
      checked_time(span.cut_off);
      checked_time(span.cut_before);
      memory_left_ += held;  // There can be millions, so each counts as what it is.
      if (!keeps_spans_) return;
      hold(held_by(span));
      return profile_.spans.push_back(std::move(span));
    }
    case kLabelSet:
      labels_.push_back(static_cast<LabelsId>(profile_.labels.size()));
      return profile_.labels.push_back(decode_message<LabelSet>(bytes).labels);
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
  const auto microseconds = static_cast<Nanos>(cpu.microseconds);
  require(microseconds >= -kMaxTime / kMicrosecond && microseconds <= kMaxTime / kMicrosecond);
  sample.time = offset_ + microseconds * kMicrosecond;
  if (const auto thread = next(kSampleThreads)) cpu.thread = static_cast<std::uint32_t>(thread - 1);
  sample.thread = entry_of(threads_, cpu.thread);
  sample.weight = periods_[event] + difference(kSampleWeights);
  sample.cut = entry_of(cuts_, next(kSampleCuts));
  sample.state = static_cast<ThreadState>(
      std::min<std::uint64_t>(next(kSampleStates), raw(ThreadState::kDiskWait)));
  sample.duration = read_duration(sample.weight);
  sample.labels = entry_of(labels_, next(kSampleLabels));
  sample.seen_after_us = seen_after_us(static_cast<std::int64_t>(difference(kSampleSeenAfter)));
  sample.is_spread = (next(kSampleFlags) & kIsSpread) != 0;
  sample.stack = read_stack();
  sample.wakers = read_wakers(sample);
  profile_.samples.push_back(sample);
}

WakersId ChunkDecoder::read_wakers(const Sample& sample) {
  const std::uint64_t count = next(kSampleWakers);
  if (count == 0) return {};
  require(count <= kMostWakers && profile_.wakers.size() < UINT32_MAX - count);
  hold(count * 2 * sizeof(Waker));
  const auto time_after = [&](Nanos time) {
    const std::int64_t microseconds = protozero::decode_zigzag64(next(kWakerTimes));
    require(microseconds >= -kMaxTime / kMicrosecond && microseconds <= kMaxTime / kMicrosecond);
    return time + microseconds * kMicrosecond;
  };
  const auto first = static_cast<WakersId>(profile_.wakers.size());
  for (std::uint64_t i = 1; i <= count; ++i) {
    Waker waker{.is_last = i == count};
    waker.kind = known_or_first(static_cast<WakerKind>(next(kWakerKinds)), WakerKind::kFreeLock);
    if (const auto thread = next(kWakerThreads)) waker.thread = entry_of(threads_, thread - 1);
    waker.time.from = time_after(sample.time);
    waker.time.to = std::max(time_after(sample.end()), waker.time.from);
    waker.share = static_cast<std::uint32_t>(next(kWakerShares) + 1);
    waker.stack = read_stack();
    profile_.wakers.push_back(waker);
  }
  return first;
}

Nanos ChunkDecoder::read_duration(std::uint64_t weight) {
  const std::uint64_t code = next(kSampleDurations);
  if (code == kNoDuration) return 0;
  const std::uint64_t duration = code == kAsLongAsItWeighs ? weight : code - 1;
  require(duration <= static_cast<std::uint64_t>(kMaxTime));
  return static_cast<Nanos>(duration);
}

StackId ChunkDecoder::read_stack() {
  const std::uint64_t base = next(kStackBases);
  const Node& known_part = entry_of(nodes_, base);
  // The file's nodes are the profile's last ones.
  auto stack =
      base == 0 ? kEmptyStack : static_cast<StackId>(profile_.stacks.size() - nodes_.size() + base);
  std::uint64_t step = next(kStackSteps);
  if (step == kEndOfStack) return stack;  // Before the node is read, which is seldom in a cache.
  for (auto [frame, depth] = known_part; step != kEndOfStack; step = next(kStackSteps)) {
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
    hold(kHeldByStackNode);
    nodes_.push_back({frame, depth});
    profile_.stacks.push_back({stack, frames_[frame]});
    stack = static_cast<StackId>(profile_.stacks.size() - 1);
  }
  return stack;
}

void ChunkDecoder::define_frame() {
  hold(kHeldByFrame);
  std::uint64_t function = next(kFrameFunctions);
  if (function == 0) {
    Frame texts;
    for (std::string_view* text : {&texts.name, &texts.module, &texts.file, &texts.signature}) {
      const std::uint64_t reference = next(kFunctionStrings);
      *text = entry_of(strings_, reference == 0 ? ++strings_used_ : reference);
    }
    function = functions_.size();
    functions_.push_back({texts});
  }
  auto& [texts, model] = entry_of(functions_, function);
  Frame frame = texts;
  frame.line = static_cast<std::uint32_t>(next(kFrameLines));
  const std::uint64_t kind = next(kFrameKinds);
  frame.kind = kind < kFrameKindCount ? static_cast<FrameKind>(kind) : FrameKind::kNative;
  frame.flags = static_cast<std::uint8_t>(next(kFrameKinds));
  frame.address = next(kFrameAddresses);
  model = model && frame.address == 0
              ? profile_.frames.intern_like(*model, frame.line, frame.kind, frame.flags)
              : profile_.frames.intern(frame);
  frames_.push_back(*model);
  successors_.emplace_back();
}

}  // namespace jvmbpf::recording
