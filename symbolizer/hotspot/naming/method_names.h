#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/frame_table.h"
#include "symbolizer/hotspot/aging_map.h"
#include "symbolizer/hotspot/naming/class_history.h"
#include "symbolizer/hotspot/naming/synchronized_blocks.h"

namespace jvmbpf {

// The line of bytecode `bci` in a ConstMethod's compressed line table, or 0.
std::uint32_t line_of_bytecode(std::string_view table, std::uint32_t excluded_bytes,
                               std::uint32_t bci);
// The same if all from `first` to `last` are on one line, or else 0.
std::uint32_t line_of_bytecodes(std::string_view table, std::uint32_t excluded_bytes,
                                std::uint32_t first, std::uint32_t last);

// Turns a sampled Method* into a frame, if it can be shown to be the method that was sampled.
class MethodNames {
 public:
  struct Request {
    std::uint64_t method;
    Moment moment;
    FrameKind kind;
    std::optional<std::uint32_t> bci{};
    std::uint64_t bytecode_pointer = 0;  // In place of `bci`, for the interpreter.
    // Redefining a class frees methods within an epoch, so what was cached before this batch is
    // compared with the JVM again.
    std::uint32_t fresh_since = 0;
    // Says whether something that has kept the method alive since the sample still does.
    std::function<bool()> is_pinned{};
    std::uint32_t last_bci = 0;  // If it may be at any bytecode from `bci` to this one.
  };

  // `metadata` may hold copies of `memory` that were made since the samples were taken.
  MethodNames(const Memory& memory, const Memory& metadata, const NameLayout& layout,
              ClassHistory& history, FrameTable& frames);

  std::optional<FrameId> name(const Request& request);

 private:
  // Where a method's parts lie. With a class serial, no other method ever has the same.
  struct Identity {
    std::uint64_t const_method, pool, klass, class_serial;
    std::uint32_t words;
    std::uint16_t name_index, signature_index, code_size;
    bool is_native, is_synchronized, has_lines, has_handlers;
    bool operator==(const Identity&) const = default;
  };
  // What all methods of a class share.
  struct Holder {
    std::uint64_t pool, class_serial, moment_key;
    std::string name, file;

    [[nodiscard]] std::size_t bytes() const { return sizeof(Holder) + name.size() + file.size(); }
  };
  struct Text {
    std::string name, signature, lines;
    SynchronizedBlocks blocks{};
  };
  struct Entry {
    Identity identity;
    std::uint64_t moment_key;
    std::uint32_t checked_batch;
    FrameId example;  // Holds the strings.
    std::string lines;
    SynchronizedBlocks blocks;
    [[nodiscard]] std::size_t bytes() const {
      return sizeof(Entry) + lines.size() + std::span{blocks}.size_bytes();
    }
  };

  [[nodiscard]] std::optional<Identity> read_identity(const Memory& memory,
                                                      std::uint64_t method) const;
  std::optional<Holder> find_holder(const Memory& memory, const Identity& identity, Moment moment);
  [[nodiscard]] std::optional<Text> read_text(const Memory& memory, const Identity& identity,
                                              const Holder& holder) const;
  bool was_sampled(const Request& request, const Identity& identity, bool text_is_new);
  [[nodiscard]] Frame place_in(const Request& request, const Entry& entry) const;
  FrameId intern(const Request& request, const Entry& entry);

  const Memory& memory_;
  const Memory& metadata_;
  const NameLayout& layout_;
  ClassHistory& history_;
  FrameTable& frames_;
  AgingMap<std::uint64_t, Entry> entries_;
  AgingMap<std::uint64_t, Holder> holders_;
};

}  // namespace jvmbpf
