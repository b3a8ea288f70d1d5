// `exceptions`: a sample and a span for each exception whose stack trace is filled in.

#include "base/usage_error.h"
#include "jvm-agent/channel.h"
#include "userspace/events/java/agent_event.h"

namespace jvmbpf {
namespace {

class ExceptionEvent final : public AgentEvent {
 public:
  explicit ExceptionEvent(Session& session)
      : AgentEvent(session,
                   {"exceptions", "count", 0, Quantity::kExceptions, Timing::kInstant,
                    LeafKind::kClass, "those with a new stack trace"},
                   channel::kExceptions) {}

  // Nothing in the JVM runs for these, or counts them: compiled code jumps straight to the handler.
  Result<void> start(Batch& batch) override {
    batch.notes.emplace_back(
        "the counts of exceptions are lower bounds: hot code throws a preallocated "
        "NullPointerException, ArithmeticException, ArrayIndexOutOfBoundsException, "
        "ArrayStoreException or ClassCastException unseen, unless the JVM runs with "
        "-XX:-OmitStackTraceInFastThrow");
    return AgentEvent::start(batch);
  }

 private:
  void take_call(ProcessImage& /*image*/, const channel::ProbeCall& call, StagedSample sample,
                 Batch& batch) override {
    Span span{
        .kind = "exception", .name = class_name_of_signature(call.text), .start = sample.time};
    drop_own_frames(sample, span.name);
    if (!sample.sites.empty()) span.details["site"] = name_of(sample.sites.front());
    if (sample.weight != 1) span.details["count"] = std::to_string(sample.weight);
    add_leaf(sample, span.name);
    batch.spans.push_back({std::move(span), sample.thread->process, sample.thread});
    batch.samples.push_back(std::move(sample));
  }

  // As Java's own stack traces do, leaves out fillInStackTrace and the exception's constructors.
  void drop_own_frames(StagedSample& sample, const std::string& exception) const {
    const std::string constructor = exception + ".<init>";
    auto own_end = sample.sites.begin();
    for (auto site = own_end; site != sample.sites.end(); ++site) {
      const std::string_view name = name_of(*site);
      if (name.ends_with(".fillInStackTrace") || name == constructor) {
        own_end = site + 1;
      } else if (!name.ends_with(".<init>")) {
        break;
      }
    }
    sample.sites.erase(sample.sites.begin(), own_end);
    drop_frames_below_java(sample);  // The JVM's, where that made the exception.
  }
};

}  // namespace

Result<std::unique_ptr<EventSource>> make_exception_event(const EventRequest& request, EventId id,
                                                          Session& session) {
  if (request.min) {
    return usage_error("-e exceptions takes no min=").with_hint("every=N takes one in N");
  }
  if (request.every > channel::kMaxAllocationInterval) {
    return usage_error("-e exceptions takes at most every=1g");
  }
  auto event = std::make_unique<ExceptionEvent>(session);
  TRY(event->open(id, {channel::ProbeKind::kException}));
  return {std::move(event)};
}

void ask_for_exceptions(const EventRequest& request, const JvmFacts& /*jvm*/, AgentRequest& agent) {
  agent.wanted |= channel::kExceptions;
  agent.exception_interval = request.every.value_or(1);
}

}  // namespace jvmbpf
