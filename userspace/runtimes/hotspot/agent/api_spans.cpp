#include "userspace/runtimes/hotspot/agent/api_spans.h"

#include "base/clock.h"
#include "jvm-agent/timer_records.h"
#include "symbolizer/jit/record_reader.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

void count_new_losses(const char* cause, std::uint32_t total, std::uint32_t& counted,
                      Batch& batch) {
  if (const std::uint32_t more = total - std::exchange(counted, total)) batch.lost[cause] += more;
}

void ApiSpanReader::read(AgentLink& link, const FindThread& find_thread, Batch& batch) {
  const channel::Control* control = link.control();
  if (control == nullptr || (control->granted & channel::kSpans) == 0) return;
  count_new_losses("span over the ring's capacity", control->lost_spans, lost_, batch);
  count_new_losses("span on a virtual thread or on two threads", control->moved_spans, moved_,
                   batch);
  const Nanos offset = link.feed()->clock_offset;
  for (const std::string& body : link.take_records(channel::RecordType::kApiSpan)) {
    RecordReader reader{body};
    const auto span = reader.take<channel::ApiSpan>();
    if (!reader.ok() || span.start < 0 || span.end < span.start || span.end > now() + offset)
      continue;
    auto thread = find_thread(span.tid);
    if (!thread) {
      ++batch.lost["span of a thread that has ended"];
      continue;
    }
    batch.spans.push_back(
        {{.kind = kSpanApi,
          .name = std::string{reader.rest().substr(0, 3 * std::size_t{channel::kMaxSpanName})},
          .start = span.start - offset,
          .duration = span.end - span.start},
         thread->process,
         thread});
  }
}

}  // namespace jvmbpf
