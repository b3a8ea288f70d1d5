#include "symbolizer/hotspot/naming/method_names.h"

#include <algorithm>

#include "symbolizer/hotspot/vm_bytes.h"
#include "symbolizer/jit/java_names.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMethodCacheBudget = 1400 << 10;  // About 13,000 methods.
constexpr std::size_t kHolderCacheBudget = 200 << 10;
constexpr std::uint64_t kMaxLineTableSize = 64 << 10;

// Calls `visit(bci, line)` for each row, and returns the table's length.
template <typename Visit>
std::size_t for_each_line_row(std::string_view table, std::uint32_t excluded_bytes, Visit visit) {
  CompressedStream stream{table, excluded_bytes};
  std::uint32_t bci = 0;
  std::uint32_t line = 0;
  while (const std::uint8_t code = stream.byte()) {
    bci += code == 0xff ? stream.step() : code >> 3;
    line += code == 0xff ? stream.step() : code & 7;
    if (!stream.failed()) visit(bci, line);
  }
  return table.size() - stream.left();
}

}  // namespace

std::uint32_t line_of_bytecode(std::string_view table, std::uint32_t excluded_bytes,
                               std::uint32_t bci) {
  std::uint32_t best_bci = 0;
  std::uint32_t best_line = 0;
  for_each_line_row(table, excluded_bytes, [&](std::uint32_t start, std::uint32_t line) {
    // Rows need not be sorted. As in the JVM, the first exact match wins, else the last nearest.
    const bool settled = best_line != 0 && best_bci == bci;
    if (settled || start > bci || start < best_bci) return;
    best_bci = start;
    best_line = line;
  });
  return best_line;
}

std::uint32_t line_of_bytecodes(std::string_view table, std::uint32_t excluded_bytes,
                                std::uint32_t first, std::uint32_t last) {
  std::uint32_t shared = line_of_bytecode(table, excluded_bytes, first);
  if (last <= first) return shared;
  for_each_line_row(table, excluded_bytes, [&](std::uint32_t start, std::uint32_t line) {
    if (start > first && start <= last && line != shared) shared = 0;
  });
  return shared;
}

MethodNames::MethodNames(const Memory& memory, const Memory& metadata, const NameLayout& layout,
                         ClassHistory& history, FrameTable& frames)
    : memory_(memory),
      metadata_(metadata),
      layout_(layout),
      history_(history),
      frames_(frames),
      entries_(kMethodCacheBudget),
      holders_(kHolderCacheBudget) {}

std::optional<FrameId> MethodNames::name(const Request& request) {
  Entry* entry = entries_.find(request.method);
  const bool same_moment = entry != nullptr && entry->moment_key == request.moment.key;
  if (same_moment && entry->checked_batch >= request.fresh_since) {
    return intern(request, *entry);
  }
  const auto identity = read_identity(metadata_, request.method);
  const bool unchanged = entry != nullptr && identity == entry->identity;
  if (same_moment && !unchanged && !history_.nothing_unloaded_since(request.moment)) {
    // The class or the JVM went away after the sample. What was read in its epoch holds.
    return intern(request, *entry);
  }
  if (!identity) return std::nullopt;
  if (unchanged && (same_moment || identity->class_serial != 0)) {
    if (!same_moment && !was_sampled(request, *identity, false)) return std::nullopt;
    entry->moment_key = request.moment.key;
    entry->checked_batch = history_.batch();
    return intern(request, *entry);
  }
  auto holder = find_holder(metadata_, *identity, request.moment);
  auto text = holder ? read_text(metadata_, *identity, *holder) : std::nullopt;
  if (!text || !was_sampled(request, *identity, true)) return std::nullopt;
  Entry fresh{*identity, request.moment.key,     history_.batch(),
              {},        std::move(text->lines), std::move(text->blocks)};
  Frame frame = place_in(request, fresh);
  frame.name = text->name;
  frame.file = holder->file;
  frame.signature = text->signature;
  fresh.example = frames_.intern(frame);
  holders_.put(identity->klass, std::move(*holder));
  return entries_.put(request.method, std::move(fresh)).example;
}

// Each check comes after the reads that it vouches for.
bool MethodNames::was_sampled(const Request& request, const Identity& identity, bool text_is_new) {
  if (history_.nothing_unloaded_since(request.moment)) return true;
  if (request.is_pinned && request.is_pinned()) return true;
  if (!history_.was_loaded_by(request.moment, identity.class_serial)) return false;
  // An address that is being reused can lead through parts of several classes.
  if (text_is_new && !history_.is_loaded(identity.klass)) return false;
  return !text_is_new ||
         (read_identity(memory_, request.method) == identity &&
          pointer_at(memory_, identity.klass + layout_.klass_pool) == identity.pool);
}

// All of a frame but its strings.
Frame MethodNames::place_in(const Request& request, const Entry& entry) const {
  const std::uint64_t code = entry.identity.const_method + layout_.const_size;
  const std::uint64_t bci = request.bci ? *request.bci : request.bytecode_pointer - code;
  const bool holds_monitor =
      entry.identity.is_synchronized || std::ranges::any_of(entry.blocks, [&](const auto& block) {
        return bci >= block.first && bci <= block.second;
      });
  return {
      .line = bci < entry.identity.code_size
                  ? line_of_bytecodes(entry.lines, layout_.excluded_bytes, bci, request.last_bci)
                  : 0,
      .kind = request.kind,
      .flags = static_cast<std::uint8_t>(
          (entry.identity.is_native ? kFrameNativeMethod : 0) |
          (holds_monitor && layout_.monitors_pin ? kFrameHoldsMonitor : 0))};
}

FrameId MethodNames::intern(const Request& request, const Entry& entry) {
  const Frame place = place_in(request, entry);
  return frames_.intern_like(entry.example, place.line, place.kind, place.flags);
}

std::optional<MethodNames::Identity> MethodNames::read_identity(const Memory& memory,
                                                                std::uint64_t method) const {
  constexpr std::uint16_t kAccessSynchronized = 0x20, kAccessNative = 0x100;
  constexpr std::uint8_t kHasLines = 1, kHasHandlers = 8;
  const VmBytes header{memory, method, layout_.method_size};
  const std::uint64_t const_method = header.at(layout_.method_const);
  const VmBytes constant{memory, const_method, layout_.const_size};
  const std::uint64_t pool = constant.at(layout_.const_pool);
  const std::uint64_t klass = pool == 0 ? 0 : pointer_at(memory, pool + layout_.pool_holder);
  if (klass == 0) return std::nullopt;
  return Identity{
      .const_method = const_method,
      .pool = pool,
      .klass = klass,
      .class_serial = history_.serial_of(memory, klass),
      .words = constant.at<std::uint32_t>(layout_.const_words),
      .name_index = constant.at<std::uint16_t>(layout_.const_name),
      .signature_index = constant.at<std::uint16_t>(layout_.const_signature),
      .code_size = constant.at<std::uint16_t>(layout_.const_code_size),
      .is_native = (header.at<std::uint16_t>(layout_.method_access) & kAccessNative) != 0,
      .is_synchronized =
          (header.at<std::uint16_t>(layout_.method_access) & kAccessSynchronized) != 0,
      .has_lines = (constant.at<std::uint8_t>(layout_.const_flags) & kHasLines) != 0,
      .has_handlers = (constant.at<std::uint8_t>(layout_.const_flags) & kHasHandlers) != 0,
  };
}

std::optional<MethodNames::Holder> MethodNames::find_holder(const Memory& memory,
                                                            const Identity& identity,
                                                            Moment moment) {
  const Holder* known = holders_.find(identity.klass);
  if (known != nullptr && known->pool == identity.pool &&
      known->class_serial == identity.class_serial &&
      (identity.class_serial != 0 || known->moment_key == moment.key)) {
    return *known;
  }
  auto name = layout_.symbol(memory, pointer_at(memory, identity.klass + layout_.klass_name));
  if (!name) return std::nullopt;
  Holder holder{identity.pool, identity.class_serial, moment.key, std::move(*name), {}};
  // Where the class holds the index, it refers to the pool of the class's latest version.
  const bool in_class = layout_.klass_source != 0;
  const auto file_index = memory.get<std::uint16_t>(in_class ? identity.klass + layout_.klass_source
                                                             : identity.pool + layout_.pool_source);
  if (file_index && (in_class || layout_.pool_source != 0)) {
    const std::uint64_t pool =
        in_class ? pointer_at(memory, identity.klass + layout_.klass_pool) : identity.pool;
    holder.file = from_modified_utf8(layout_.pool_symbol(memory, pool, *file_index).value_or(""));
  }
  return holder;
}

std::optional<MethodNames::Text> MethodNames::read_text(const Memory& memory,
                                                        const Identity& identity,
                                                        const Holder& holder) const {
  const auto name = layout_.pool_symbol(memory, identity.pool, identity.name_index);
  const auto signature = layout_.pool_symbol(memory, identity.pool, identity.signature_index);
  if (!name || !signature || !signature->starts_with('(')) return std::nullopt;
  Text text{java_frame_name(holder.name, *name), from_modified_utf8(*signature), {}};

  const std::uint64_t start = layout_.const_size + identity.code_size;
  const std::uint64_t end = identity.words * sizeof(std::uint64_t);
  if (identity.has_lines && start < end) {
    const VmBytes tail{memory, identity.const_method + start,
                       std::min(end - start, kMaxLineTableSize)};
    text.lines = tail.view().substr(
        0, for_each_line_row(tail.view(), layout_.excluded_bytes, [](auto, auto) {}));
  }
  if (identity.has_handlers && layout_.monitors_pin) {
    text.blocks = find_synchronized_blocks(
        VmBytes{memory, identity.const_method + layout_.const_size, identity.code_size}.view());
  }
  return text;
}

}  // namespace jvmbpf
