#include "userspace/runtimes/hotspot/agent/api_spans.h"

#include <absl/strings/str_split.h>

#include "base/clock.h"
#include "jvm-agent/timer_records.h"
#include "symbolizer/jit/java_names.h"
#include "symbolizer/jit/record_reader.h"
#include "userspace/profile/model.h"

namespace jvmbpf {

// Without BPF, no tick tells which virtual thread it is of.
constexpr const char* kMovedSpan = "span on a virtual thread or on two threads";

void count_new_losses(const char* cause, std::uint32_t total, std::uint32_t& counted,
                      Batch& batch) {
  if (const std::uint32_t more = total - std::exchange(counted, total)) batch.lost[cause] += more;
}

void ApiSpanReader::read(AgentLink& link, const FindThread& find_thread, Batch& batch) {
  const channel::Control* control = link.control();
  if (control == nullptr || (control->granted & channel::kSpans) == 0) return;
  count_new_losses("span over the ring's capacity", control->lost_spans, lost_, batch);
  count_new_losses(kMovedSpan, control->moved_spans, moved_, batch);
  const Nanos offset = link.feed()->clock_offset;
  for (const std::string& body : link.take_records(channel::RecordType::kApiSpan)) {
    RecordReader reader{body};
    const auto span = reader.take<channel::ApiSpan>();
    if (!reader.ok() || span.start < 0 || span.end < span.start || span.end > now() + offset)
      continue;
    const std::string_view text = reader.rest().substr(0, 3 * std::size_t{channel::kMaxSpanText});
    const std::vector<std::string> words = absl::StrSplit(std::string{text}, "\xc0\x80");
    Span made{.kind = kSpanApi,
              .name = from_modified_utf8(words.front()),
              .start = span.start - offset,
              .duration = span.end - span.start};
    for (std::size_t i = 1; i + 1 < words.size(); i += 2)
      made.details[from_modified_utf8(words[i])] = from_modified_utf8(words[i + 1]);
    const std::uint64_t virtual_id = made.number("");
    auto thread = find_thread(span.tid, virtual_id);
    made.details.erase("");
    if (!thread) {
      ++batch.lost[virtual_id != 0 ? kMovedSpan : "span of a thread that has ended"];
      continue;
    }
    batch.spans.push_back({std::move(made), thread->process, thread});
  }
}

}  // namespace jvmbpf
