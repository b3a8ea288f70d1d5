#pragma once

#include <protozero/types.hpp>

// Field numbers of pprof's profile.proto.
namespace jvmbpf::pprof {
// clang-format off
constexpr protozero::pbf_tag_type
    kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5, kString = 6,
    kTime = 9, kDuration = 10, kPeriodType = 11, kPeriod = 12, kComment = 13, kDefaultType = 14,
    kType = 1, kUnit = 2,                                                // ValueType
    kLocationIds = 1, kValues = 2, kLabel = 3,                           // Sample
    kKey = 1, kText = 2,                                                 // Label
    kId = 1,                                                             // The three below
    kMappingStart = 2, kMappingOffset = 4,                               // Mapping
    kMappingFile = 5, kHasFunctions = 7, kHasFiles = 8, kHasLines = 9,
    kMappingId = 2, kAddress = 3, kLine = 4,                             // Location
    kName = 2, kSystemName = 3, kFile = 4,                               // Function
    kFunctionId = 1, kLineNumber = 2;                                    // Line
// clang-format on
}  // namespace jvmbpf::pprof
