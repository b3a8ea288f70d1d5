#pragma once

// The gauges and spans of a page's processes, as payload.ts describes them.

#include "userspace/views/web/page_samples.h"

namespace jvmbpf {

nlohmann::json page_gauges(const Selection& selection, PageSamples& page);
// Says in the header what it leaves out.
nlohmann::json page_spans(const Selection& selection, PageSamples& page, nlohmann::json& header);

}  // namespace jvmbpf
