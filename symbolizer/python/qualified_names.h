#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

#include "symbolizer/python/objects.h"
#include "symbolizer/python/time_allowance.h"

namespace jvmbpf {

// Until 3.11 only functions have qualified names, and a frame doesn't know its function. So they
// are searched for among all that the frame's module holds.
class QualifiedNames {
 public:
  using Object = PythonObjects::Object;

  explicit QualifiedNames(PythonObjects& objects) : objects_(objects) {}

  // `name`, which is the code's own, if no function is found. Nothing if searches have lately taken
  // too long for another.
  std::optional<std::string> of(Object code, const std::string& name, Object globals);

 private:
  class Search;

  PythonObjects& objects_;
  // By code, a function that has it or makes what has it. It may have gone since.
  absl::flat_hash_map<Object, Object> functions_;
  TimeAllowance searching_{200 * kMillisecond, 10};
};

}  // namespace jvmbpf
