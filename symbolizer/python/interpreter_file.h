#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/elf/range_index.h"
#include "symbolizer/python/releases.h"

namespace jvmbpf {

// Whether a file of that name would hold CPython and nothing else.
bool is_named_like_python(std::string_view path);
// Whether a program has CPython linked in, which shows from 3.10 on.
bool embeds_python(const ElfFile& program);

// What a native frame does, as far as Python's frames care.
enum class NativeRole : std::uint8_t {
  kShown,
  kInterpreter,  // It is folded away.
  kEvaluator,    // _PyEval_EvalFrameDefault, in whose place they stand.
};

// The program or library that holds CPython.
class InterpreterFile {
 public:
  // Nothing if it holds none. `is_dedicated` says that all of its code is Python's.
  static std::optional<InterpreterFile> read(const ElfFile& file, bool is_dedicated);

  [[nodiscard]] const Result<PythonRelease>& release() const { return release_; }
  // For a process that adds `load_bias` to the file's addresses.
  [[nodiscard]] python_layout layout(std::uint64_t load_bias) const;
  [[nodiscard]] bool contains(ElfAddr address) const {
    return address >= code_begin_ && address < code_end_;
  }
  [[nodiscard]] NativeRole role_at(ElfAddr address) const;

 private:
  InterpreterFile(const ElfFile& file, Result<PythonRelease> release, ElfAddr runtime)
      : release_(std::move(release)), runtime_(runtime), roles_(file) {}
  void read_symbols(const ElfFile& file, bool is_dedicated);
  void read_evaluator(const ElfFile& file);

  Result<PythonRelease> release_;
  ElfAddr runtime_;
  std::optional<ElfAddr> code_counter_;
  ElfAddr code_begin_{~0ULL}, code_end_{};
  ElfAddr evaluator_{}, cold_part_{};
  std::uint32_t evaluator_size_ = 0, cold_part_size_ = 0, prologue_size_ = 0;
  bool has_musl_ = false;
  RangeIndex roles_;
  NativeRole other_code_ = NativeRole::kShown;
};

}  // namespace jvmbpf
