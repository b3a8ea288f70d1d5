#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>

#include "userspace/formats/import/pprof_locations.h"
#include "userspace/formats/import/readers.h"

namespace jvmbpf {
namespace {

// A sample type.
struct PprofColumn {
  std::string type;
  Event event;
  std::uint64_t scale = 1;
  bool has_negatives = false;
  std::optional<EventId> id{};  // None for such a one, and one that counts another's samples.
};

class PprofReader {
 public:
  PprofReader(std::string_view bytes, ImportBuilder& builder)
      : builder_(builder), file_(bytes, builder), locations_(file_, builder) {}

  TimeRange read() {
    read_columns();
    const std::uint64_t start = file_.number(pprof::kTime), length = file_.number(pprof::kDuration);
    time_.from = start <= kLatestImportTime ? static_cast<Nanos>(start) : 0;
    time_.to = time_.from + (length <= kLongestImportTime ? static_cast<Nanos>(length) : 0);
    for (const std::string_view bytes : file_.parts(pprof::kSample)) read_sample({bytes, builder_});
    if (!file_.is_whole() || !locations_.are_whole() || has_bad_sample_)
      builder_.warn("is cut short or damaged; showing what is whole");
    return builder_.finish(import_, {time_}, time_.from != 0);
  }

 private:
  PprofColumn column_of(std::string_view bytes) {
    const PprofMessage message{bytes, builder_};
    const std::string type = builder_.text(locations_.string(message.number(pprof::kType)));
    const auto [event, scale] =
        event_of_pprof_type(type, std::string{locations_.string(message.number(pprof::kUnit))});
    return {type, event, scale};
  }

  // Go's profile of the heap over some seconds has them in what is in use, and not in the rest.
  void find_negative_columns() {
    for (const std::string_view bytes : file_.parts(pprof::kSample)) {
      const PprofMessage message{bytes, builder_};
      const std::vector<std::uint64_t> values = message.numbers(pprof::kValues);
      if (!message.is_whole() || values.size() != columns_.size()) continue;
      for (std::size_t i = 0; i < values.size(); ++i)
        columns_[i].has_negatives |= values[i] > INT64_MAX;
    }
    if (has_counts_ ? std::ranges::any_of(columns_, &PprofColumn::has_negatives)
                    : std::ranges::all_of(columns_, &PprofColumn::has_negatives)) {
      throw ImportRefused{
          Error{"it has negative values, as a comparison of two profiles does"}.with_hint(
              "give those two to `jvmbpf diff`")};
    }
  }

  void read_columns() {
    for (const std::string_view bytes : file_.parts(pprof::kSampleType)) {
      if (columns_.size() > kMostImportedEvents) break;  // The builder refuses them.
      columns_.push_back(column_of(bytes));
    }
    if (columns_.empty() || (!locations_.are_whole() && columns_.back().type.empty())) {
      throw ImportRefused{
          Error{"it starts as pprof does, but doesn't say what its values are"}.with_hint(
              "it may be cut short: copy it again")};
    }
    const auto period_types = file_.parts(pprof::kPeriodType);
    const PprofColumn period_type =
        period_types.empty() ? PprofColumn{} : column_of(period_types[0]);
    const std::string_view wanted = locations_.string(file_.number(pprof::kDefaultType));
    has_counts_ = columns_.size() == 2 && columns_[0].event.unit == "count" &&
                  (columns_[0].type == "samples" || columns_[1].type == "samples") &&
                  (wanted.empty() || wanted == columns_[1].type);
    // Only ours have a class or a path for a leaf.
    const bool is_ours = has_counts_ && period_type.type == columns_[1].type;
    const std::uint64_t period = file_.number(pprof::kPeriod);
    find_negative_columns();
    std::vector<std::string> names;
    for (PprofColumn& column : std::span{columns_}.subspan(has_counts_ ? 1 : 0)) {
      if (column.has_negatives) {
        builder_.warn("has negative values of " + column.type + ", which is left out");
        continue;
      }
      Event& event = column.event;
      if (!is_ours) event.leaf = LeafKind::kCode;
      if (event.quantity == Quantity::kCpuTime && period_type.event.unit == "ns" &&
          period < kLongestImportTime / period_type.scale) {
        event.period = period * period_type.scale;
      }
      if (std::ranges::count(names, event.name) > 0)
        event.name += "-" + std::to_string(names.size() + 1);
      names.push_back(event.name);
      const bool is_default = wanted.empty() ? &column == &columns_.back() : wanted == column.type;
      column.id = builder_.event(event, is_default ? 0 : 1);
    }
  }

  // Takes the labels that say where a sample ran, as ours and some others' do.
  void place(Labels labels, Sample& sample) {
    const auto take = [&](const char* key) {
      auto node = labels.extract(key);
      return node ? std::move(node.mapped()) : "";
    };
    const auto id_of = [](const std::string& text) {
      std::uint32_t id = 0;
      return absl::SimpleAtoi(text, &id) ? id : 0;
    };
    Process process{.pid = Pid{id_of(take("pid"))},
                    .name = take("process"),
                    .cgroup = take("cgroup"),
                    .container = take("container"),
                    .pod = take("pod"),
                    .pod_namespace = take("namespace"),
                    .service = take("service")};
    if (process.name.empty()) process.name = builder_.text(locations_.program());
    if (process.name.empty()) process.name = "[unknown]";
    import_.has_pids = import_.has_pids && process.pid != Pid{};
    const auto [known, is_new] =
        processes_.try_emplace({process.pid,
                                {process.name, process.cgroup, process.container, process.pod,
                                 process.pod_namespace, process.service}});
    if (is_new) known->second = builder_.add_process(std::move(process));

    const std::string tid = take("tid");
    Thread thread{known->second, Pid{id_of(tid)}, take("thread")};
    if (tid.starts_with('#')) {
      thread.virtual_id = id_of(tid.substr(1));
      thread.tid = stand_in_tid(thread.virtual_id);
    }
    for (const char* key : {"thread_name", "thread name"}) {
      if (thread.name.empty()) thread.name = take(key);
    }
    import_.has_threads = import_.has_threads || !thread.name.empty();
    sample.thread = builder_.thread(thread);

    constexpr std::array<std::string_view, 4> kStates{"running", "runnable", "sleeping",
                                                      "disk wait"};
    const auto state = labels.find("state");
    const auto* found =
        state == labels.end() ? kStates.end() : std::ranges::find(kStates, state->second);
    import_.has_states = import_.has_states && found != kStates.end();
    if (found != kStates.end()) {
      sample.state = static_cast<ThreadState>(found - kStates.begin());
      labels.erase(state);
    }
    sample.labels = builder_.labels(labels);
  }

  // Numbers, such as an allocation's size, are left out.
  Sample placed_sample(const PprofMessage& message) {
    std::vector<std::uint64_t> key;
    for (const std::string_view bytes : message.parts(pprof::kLabel)) {
      const PprofMessage label{bytes, builder_};
      if (label.number(pprof::kText) != 0)
        key.insert(key.end(), {label.number(pprof::kKey), label.number(pprof::kText)});
    }
    if (const auto found = placed_.find(key); found != placed_.end()) return found->second;
    Labels labels;
    for (std::size_t i = 0; i < key.size(); i += 2)
      labels[builder_.text(locations_.string(key[i]))] =
          builder_.text(locations_.string(key[i + 1]));
    Sample sample{.time = time_.from, .duration = time_.to - time_.from, .is_spread = true};
    place(std::move(labels), sample);
    builder_.hold(2 * sizeof(Sample) + key.size() * sizeof(key[0]));
    return placed_[key] = sample;
  }

  void read_sample(const PprofMessage& message) {
    const std::vector<std::uint64_t> values = message.numbers(pprof::kValues);
    const std::vector<std::uint64_t> ids = message.numbers(pprof::kLocationIds);
    if (!message.is_whole() || values.size() != columns_.size()) {
      has_bad_sample_ = true;
      return;
    }
    Sample sample = placed_sample(message);
    const ImportedStack stack =
        locations_.stack(ids, columns_.back().event.leaf != LeafKind::kCode);
    sample.stack = stack.id;
    sample.cut = stack.cut;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const PprofColumn& column = columns_[i];
      if (!column.id || (values[i] == 0 && !(has_counts_ && values[0] != 0))) continue;
      sample.event = *column.id;
      sample.weight = values[i] > INT64_MAX / column.scale ? UINT64_MAX : values[i] * column.scale;
      // A row is the sum of some samples, and most profiles don't say of how many.
      std::uint64_t count = column.event.period == 0 ? 1 : sample.weight / column.event.period;
      if (has_counts_ || column.type == "samples") count = values[has_counts_ ? 0 : i];
      sample.count = std::clamp<std::uint64_t>(count, 1, UINT32_MAX);
      builder_.add(sample);
    }
  }

  ImportBuilder& builder_;
  const PprofMessage file_;
  PprofLocations locations_;
  std::vector<PprofColumn> columns_;
  bool has_counts_ = false;  // The first column is the number of samples in the second.
  bool has_bad_sample_ = false;
  TimeRange time_;
  Import import_{.format = "pprof", .has_pids = true, .has_states = true};
  absl::flat_hash_map<std::pair<Pid, std::vector<std::string>>, ProcessId> processes_;
  absl::flat_hash_map<std::vector<std::uint64_t>, Sample> placed_;  // By their labels.
};

}  // namespace

// Its strings can come last, so it is read whole.
TimeRange read_pprof(const NextBlock& next_block, ImportBuilder& builder) {
  constexpr std::size_t kLargest = std::size_t{256} << 20;
  std::string bytes;
  for (std::string_view block = next_block(); !block.empty(); block = next_block()) {
    if (bytes.size() + block.size() > kLargest) {
      throw ImportRefused{Error{"it is a pprof file of more than the limit of 256 MB"}.with_hint(
          "narrow it with `go tool pprof -proto -focus=PATTERN`")};
    }
    builder.hold(2 * block.size());
    bytes += block;
  }
  return PprofReader{bytes, builder}.read();
}

}  // namespace jvmbpf
