// `histogram`: the bytes of each class in each JVM's heap, once, as the recording ends.

#include <fmt/core.h>

#include <sstream>

#include "base/usage_error.h"
#include "userspace/events/event_source.h"
#include "userspace/events/jvms.h"
#include "userspace/runtimes/hotspot/attach/attach.h"
#include "userspace/runtimes/hotspot/timers/descendants.h"

namespace jvmbpf {
namespace {

// "[[I" is "int[][]", and "[Ljava.lang.String;" is "java.lang.String[]".
std::string histogram_class_name(std::string name) {
  constexpr std::pair<char, const char*> kPrimitives[] = {
      {'B', "byte"}, {'C', "char"}, {'D', "double"}, {'F', "float"},
      {'I', "int"},  {'J', "long"}, {'S', "short"},  {'Z', "boolean"}};
  const std::size_t dimensions = name.find_first_not_of('[');
  if (dimensions == 0 || dimensions == std::string::npos) return name;
  name.erase(0, dimensions);
  const auto* primitive = std::ranges::find(kPrimitives, name[0], [](auto& p) { return p.first; });
  name = primitive != std::end(kPrimitives) ? primitive->second : name.substr(1, name.size() - 2);
  for (std::size_t i = 0; i < dimensions; ++i) name += "[]";
  return name;
}

class HistogramEvent final : public EventSource {
 public:
  HistogramEvent(EventId id, Session& session) : id_(id), session_(session) {}

  [[nodiscard]] Event describe() const override {
    return {"histogram", "bytes", 0, Quantity::kOther, Timing::kInstant, LeafKind::kClass};
  }

  // One JVM at a time, since each is stopped for it and uses all its GC threads.
  void finish(Nanos end, Batch& batch) override {
    // One that has had no sample is not yet known.
    for (const Pid pid : session_.target.current_processes()) {
      if (has_jvm(pid)) session_.processes.adopt(pid, batch);
    }
    bool found_jvm = false;
    session_.processes.for_each([&](ProcessImage& image) {
      const Jvm* jvm = jvm_of(image);
      if (jvm == nullptr) return;
      found_jvm = true;
      const auto flag = jvm->vm() != nullptr
                            ? jvm->vm()->flag<std::uint8_t>(jvm->memory(), "DisableAttachMechanism")
                            : std::nullopt;
      const auto table =
          ask_for_histogram(image.pid, flag ? std::optional{*flag != 0} : std::nullopt);
      if (table && add_classes(image, *table, end, batch) > 0) return;
      batch.notes.push_back(fmt::format("JVM {} gave no class histogram{}", raw(image.pid),
                                        table ? "" : ": " + table.error().text()));
    });
    if (!found_jvm)
      batch.notes.emplace_back("histogram: no JVM was running when the recording ended");
  }

 private:
  // Its lines are "   1:   1200   48000  java.lang.String (java.base@17)".
  std::size_t add_classes(const ProcessImage& image, const std::string& table, Nanos time,
                          Batch& batch) {
    const auto thread = std::make_shared<ThreadSlot>(ThreadSlot{image.sampled->slot});
    batch.threads.push_back({thread, image.pid, "[heap]"});
    std::size_t classes = 0;
    std::istringstream lines{table};
    for (std::string line; std::getline(lines, line);) {
      std::string rank, name;
      std::uint64_t instances = 0, bytes = 0;
      if (!(std::istringstream{line} >> rank >> instances >> bytes >> name) ||
          !rank.ends_with(':')) {
        continue;
      }
      name = histogram_class_name(name.substr(0, 1024));
      const FrameId frame = session_.frames.intern({.name = name, .kind = FrameKind::kLabel});
      batch.samples.push_back({.thread = thread,
                               .time = time,
                               .weight = std::min(bytes, std::uint64_t{1} << 48),
                               .event = id_,
                               .sites = {Site::named(frame)}});
      ++classes;
    }
    return classes;
  }

  EventId id_;
  Session& session_;
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_histogram_event(const EventRequest& request, EventId id,
                                                          Session& session) {
  if (request.min || request.every) return usage_error("-e histogram takes no options");
  if (session.options.java == JavaMode::kOutside || session.options.java == JavaMode::kOff) {
    return usage_error("-e histogram attaches to each JVM and stops it for a moment")
        .with_hint("use --java auto");
  }
  return {std::make_unique<HistogramEvent>(id, session)};
}

}  // namespace jvmbpf
