#pragma once

#include <span>
#include <string>

#include "userspace/events/methods/method_times.h"
#include "userspace/formats/output.h"

namespace jvmbpf {

// The methods come in the order in which they are shown.
void write_trace_text(std::span<const MethodTimes> methods, Nanos duration, Output& out);
void write_trace_json(std::span<const MethodTimes> methods, Nanos duration, Output& out);
// A line for each of the busiest methods, about the calls that `earlier` lacks.
std::string trace_interval_lines(std::span<const MethodTimes> methods,
                                 std::span<const MethodTimes> earlier, Nanos elapsed);

}  // namespace jvmbpf
