#pragma once

#include <span>
#include <string>

#include "userspace/query/service_series.h"

namespace jvmbpf {

// An ExportProfilesServiceRequest of opentelemetry-proto 1.10 and 1.11. `view` names the frames.
std::string encode_otlp(const Profile& profile, const View& view,
                        std::span<const ServiceSeries> series);

}  // namespace jvmbpf
