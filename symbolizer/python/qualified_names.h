#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

#include "symbolizer/python/objects.h"

namespace jvmbpf {

// Until 3.11 only functions have qualified names, and a frame doesn't know its function. So they
// are searched for among all that the frame's module holds.
class QualifiedNames {
 public:
  using Object = PythonObjects::Object;

  explicit QualifiedNames(PythonObjects& objects) : objects_(objects) {}

  // `name`, which is the code's own, if no function is found. Nothing if it is too soon to search
  // again.
  std::optional<std::string> of(Object code, const std::string& name, Object globals);

 private:
  // The function that has the code, or makes what has it. It is read again for each name, since it
  // may have gone.
  using FunctionByCode = absl::flat_hash_map<Object, Object>;
  struct Module {
    FunctionByCode functions;
    Nanos next_search = 0;
  };

  FunctionByCode search(Object globals);
  // Empty unless `code` is the function's, or is nested in that.
  std::string name_through(Object function, Object code);
  std::string name_within(Object outer, const std::string& outer_name, Object code, int depth);
  std::vector<Object> nested_code(Object code);
  std::string name_of(Object code);
  // Empty for a wrapper, which has been given another's.
  std::string name_of_function(Object function);

  PythonObjects& objects_;
  absl::flat_hash_map<Object, Module> modules_;  // By their globals.
  std::size_t kept_ = 0;
  std::size_t visited_ = 0;  // Code objects, for the present name.
};

}  // namespace jvmbpf
