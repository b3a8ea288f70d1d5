#pragma once

// The places in a file of code that a uprobe can be asked for by name.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "symbolizer/elf/elf_file.h"
#include "userspace/system/probe_points.h"

namespace jvmbpf {

struct ProbeName {
  enum class Kind { kFunction, kMarker };

  // `[FILE:]FN`, where FN may hold `::`.
  static Result<ProbeName> function(std::string_view text);
  // A USDT probe: `PROVIDER:NAME`.
  static Result<ProbeName> marker(std::string_view text);

  // FILE is a path, or a file's name with or without its `lib` and what follows a dot or dash.
  [[nodiscard]] bool may_be_in(std::string_view path) const;

  Kind kind = Kind::kFunction;
  std::string file;  // Empty for any.
  std::string name;
};

// A file of code, with the symbols that were split from it.
class ProbeFile {
 public:
  // `path` is its name in `root`.
  static Result<ProbeFile> open(const Fd& file, const std::string& path, const Fd& root);

  struct Found {
    std::vector<UprobePoint> points;
    bool is_indirect = false;  // The symbol only picks an implementation, when the file loads.
  };
  // Every overload of a C++ name, unless its parameters are given.
  [[nodiscard]] Found find(const ProbeName& wanted) const;
  void for_each_name(ProbeName::Kind kind,
                     const std::function<void(std::string_view)>& visit) const;
  // Whether only its exported functions have names.
  [[nodiscard]] bool is_stripped() const;

 private:
  explicit ProbeFile(ElfFile file) : file_(std::move(file)) {}
  void for_each_function(
      const std::function<void(std::string_view, const Elf64_Sym&)>& visit) const;
  void for_each_marker(const std::function<void(std::string_view, UprobePoint)>& visit) const;

  ElfFile file_;
  std::optional<ElfFile> debug_file_;
};

}  // namespace jvmbpf
