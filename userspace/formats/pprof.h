#pragma once

#include <string>

#include "userspace/query/service_series.h"

namespace jvmbpf {

struct PprofType {
  std::string name;
  std::string unit;
};

// One series as an uncompressed pprof profile, with one value and no labels in each sample. A stack
// of more than `max_depth` frames keeps its leaf end, under a `[cut: too deep]` root.
std::string encode_pprof(const Profile& profile, const ServiceSeries& series,
                         const PprofType& sample_type, const PprofType& period_type,
                         std::size_t max_depth);

}  // namespace jvmbpf
