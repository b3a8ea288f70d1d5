// A small method can be inlined and leave no scope behind. Its call site still says which it is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbolizer/hotspot/inlining/bytecode_paths.h"

namespace jvmbpf {

// Reads a JVM's methods, each known by its address.
class MethodReader {
 public:
  static constexpr std::uint64_t kNeverCalled = 0;

  virtual ~MethodReader() = default;
  // Empty if they can't be read.
  virtual std::string bytecodes(std::uint64_t method) = 0;
  // The one method that a call in `method` can reach, or nothing.
  virtual std::optional<std::uint64_t> callee(std::uint64_t method, const Invoke& invoke) = 0;
};

struct Callee {
  std::uint64_t method;
  std::uint16_t call_bci;
  BytecodeWork own;    // Of one call.
  BytecodeWork whole;  // Of every call of it among `invokes`, with what it calls in turn.
};

// Reads only a few methods in its whole life.
class CalleeFinder {
 public:
  explicit CalleeFinder(MethodReader& reader) : reader_(reader) {}

  // Nothing unless all that they can call is known.
  std::optional<std::vector<Callee>> find(std::uint64_t method, const std::vector<Invoke>& invokes);

 private:
  const Callee* describe(std::uint64_t method);

  MethodReader& reader_;
  std::vector<Callee> described_;
  int methods_left_ = 10;
};

// `own` with the work of its callees in place of the calls.
BytecodeWork with_callees(BytecodeWork own, const std::vector<Callee>& callees);

}  // namespace jvmbpf
