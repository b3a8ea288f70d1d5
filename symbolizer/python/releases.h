#pragma once

// What differs between CPython's releases.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "bpf/unwind/python_layout.h"

namespace jvmbpf {

constexpr std::string_view kDebugOffsetsCookie = "xdebugpy";
constexpr std::size_t kDebugOffsetsBytes = 1024;  // No fewer than are used.

struct PythonRelease {
  int minor = 0;
  // `interpreters` and `shared_gil` count from _PyRuntime, and the code's place is left out.
  python_layout walk{};
  std::uint32_t object_header = 16;       // sizeof(PyObject). Twice that where there is no GIL.
  std::uint32_t modules = 0;              // In the interpreter.
  std::uint32_t cached_keys = 0;          // In a heap type, after the object's header.
  std::uint16_t likely_code_counter = 0;  // In the interpreter, in 3.13.
  // Until 3.11, a function's qualified name was not in its code.
  struct {
    std::uint32_t code_flags, code_constants, function_code, function_name, function_dict;
  } unqualified{};

  [[nodiscard]] bool is_free_threaded() const { return object_header != 16; }
};

// `version` is as PY_VERSION_HEX. `runtime` is the start of _PyRuntime, where from 3.13 on a build
// tells its own offsets. The error says why its frames can't be read.
Result<PythonRelease> python_release(std::uint32_t version, std::string_view runtime);

}  // namespace jvmbpf
