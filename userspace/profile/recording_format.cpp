#include "userspace/profile/recording_format.h"

#include <protozero/pbf_reader.hpp>

namespace jvmbpf::recording {
namespace {

// One byte of a column can be a whole sample, and two of a message a whole string. These numbers
// are part of the format: a reader with larger ones would refuse good files.
std::size_t memory_for_field(std::uint32_t field, std::size_t size) {
  switch (field) {
    case kFirstColumn + std::uint32_t{kSampleCpus}:
      return 40 * size;
    case kFirstColumn + std::uint32_t{kStackSteps}:
      return 16 * size;
    case kFirstColumn + std::uint32_t{kFrameFunctions}:
    case kFirstColumn + std::uint32_t{kFunctionStrings}:
      return 128 * size;
    case kProcess:
    case kSpan:
      return 256 + 16 * size;
    default:
      return 128 + 3 * size;
  }
}

}  // namespace

std::size_t memory_for(std::string_view fields) {
  std::size_t total = 0;
  try {
    for (protozero::pbf_reader reader{fields.data(), fields.size()}; reader.next();) {
      if (const std::uint32_t field = reader.tag();
          reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        total += memory_for_field(field, reader.get_view().size());
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception&) {
    // The decoder stops at the same place.
  }
  return total;
}

}  // namespace jvmbpf::recording
