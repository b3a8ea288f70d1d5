#include "symbolizer/stitch/method_table.h"

#include <zstd.h>

#include <bit>
#include <utility>

#include "base/clock.h"
#include "base/fd.h"
#include "symbolizer/jit/java_names.h"
#include "symbolizer/jit/record_reader.h"

namespace jvmbpf {
namespace {

constexpr std::size_t kMethodBlockBytes = 4 << 10;    // Each new name unpacks one.
constexpr std::uint64_t kIdGroup = 128;               // Ids are addresses, 8 bytes apart.
constexpr std::size_t kMaxBlocksPerGroup = kIdGroup;  // Only a hostile JVM has more.
constexpr int kWithoutHuffmanCodes = -1;  // A level. Their table takes longer than all else.
constexpr std::size_t kMaxSampledBytes = 2 << 20;
constexpr std::size_t kMaxNamedFrames = 100'000;

struct PublishedMethod {
  std::uint64_t id;
  std::string_view name;
  std::string_view descriptor;
  std::string_view lines;
};

PublishedMethod take_published_method(RecordReader& reader) {
  return {reader.take<std::uint64_t>(), reader.take_text(), reader.take_text(),
          reader.take_bytes(reader.take<std::uint16_t>() * sizeof(channel::LineEntry))};
}

// The entries need not be sorted.
std::uint32_t published_line(std::string_view lines, std::uint16_t bci) {
  if (bci >= channel::kNativeBci) return 0;
  channel::LineEntry best{};
  for (RecordReader reader{lines}; !reader.at_end();) {
    const auto entry = reader.take<channel::LineEntry>();
    if (entry.bci <= bci && entry.bci >= best.bci) best = entry;
  }
  return best.line;
}

// The last part of a block that holds one method, after its class's own two texts.
std::string find_published(std::string_view block, std::uint64_t id) {
  std::string found;
  for (RecordReader records{block}; records.ok() && !records.at_end();) {
    const std::string_view record = records.take_bytes(records.take<std::uint32_t>());
    RecordReader reader{record};
    reader.take_text();
    reader.take_text();
    const std::string_view head = record.substr(0, record.size() - reader.rest().size());
    while (reader.ok() && !reader.at_end()) {
      const std::string_view from_here = reader.rest();
      if (take_published_method(reader).id != id || !reader.ok()) continue;
      found.assign(head).append(from_here.substr(0, from_here.size() - reader.rest().size()));
    }
  }
  return found;
}

std::size_t unpacked_size(const std::string& packed) {
  return ZSTD_getFrameContentSize(packed.data(), packed.size());
}

std::string unpack_block(const std::string& packed) {
  std::string block(unpacked_size(packed), '\0');
  thread_local const std::unique_ptr<ZSTD_DCtx, DeleteWith<ZSTD_freeDCtx>> context{
      ZSTD_createDCtx()};
  ZSTD_decompressDCtx(context.get(), block.data(), block.size(), packed.data(), packed.size());
  return block;
}

FrameId decode_published(std::string_view record, std::uint16_t bci, FrameKind kind,
                         FrameTable& frames) {
  RecordReader reader{record};
  const std::string_view signature = reader.take_text();
  const std::string_view file = reader.take_text();
  const PublishedMethod method = take_published_method(reader);
  return frames.intern({.name = java_frame_name(signature, method.name),
                        .file = from_modified_utf8(file),
                        .signature = from_modified_utf8(method.descriptor),
                        .line = published_line(method.lines, bci),
                        .kind = kind,
                        .flags = bci == channel::kNativeBci ? kFrameNativeMethod : std::uint8_t{}});
}

}  // namespace

void MethodTable::seal_block() {
  std::string packed(ZSTD_compressBound(open_block_.size()), '\0');
  // Making a context asks the CPU what it is, which in a virtual machine takes longer than a block.
  thread_local const std::unique_ptr<ZSTD_CCtx, DeleteWith<ZSTD_freeCCtx>> context{
      ZSTD_createCCtx()};
  packed.resize(ZSTD_compressCCtx(context.get(), packed.data(), packed.size(), open_block_.data(),
                                  open_block_.size(), kWithoutHuffmanCodes));
  packed.shrink_to_fit();
  bytes_ += blocks_.emplace_back(std::move(packed)).size();
  open_block_.clear();
}

void MethodTable::add_class(std::string_view record) {
  constexpr std::size_t kBytesPerGroup = 64;
  if (bytes_ > kBudget) {
    over_budget_ = true;
    return;
  }
  const auto block = static_cast<std::uint32_t>(blocks_.size());
  RecordReader reader{record};
  reader.take_text();
  reader.take_text();
  while (reader.ok() && !reader.at_end()) {
    const std::uint64_t id = take_published_method(reader).id;
    if (sampled_.erase(id) != 0) named_.clear();
    auto& blocks = blocks_of_group_[id / kIdGroup];
    if (blocks.size() >= kMaxBlocksPerGroup || (!blocks.empty() && blocks.back() == block))
      continue;
    blocks.push_back(block);
    bytes_ += kBytesPerGroup;
  }
  const auto size = static_cast<std::uint32_t>(record.size());
  open_block_.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(record);
  if (open_block_.size() >= kMethodBlockBytes) seal_block();
}

// Ids that a hostile JVM makes up must not hold up the reader.
bool MethodTable::may_search(std::size_t bytes) {
  constexpr std::size_t kBytesPerSecond = 256 << 20;
  const Nanos second = now() / kSecond;
  if (std::exchange(search_second_, second) != second) searched_bytes_ = 0;
  searched_bytes_ += bytes;
  over_budget_ |= searched_bytes_ > kBytesPerSecond;
  return searched_bytes_ <= kBytesPerSecond;
}

const std::string& MethodTable::record_of(std::uint64_t id) {
  static const std::string none;
  if (const auto known = sampled_.find(id); known != sampled_.end()) return known->second;
  const auto group = blocks_of_group_.find(id / kIdGroup);
  if (id == 0 || group == blocks_of_group_.end()) return none;
  // The newest record counts, since a probe moves a method's lines.
  for (auto block = group->second.rbegin(); block != group->second.rend(); ++block) {
    const bool is_sealed = *block < blocks_.size();
    if (!may_search(is_sealed ? unpacked_size(blocks_[*block]) : open_block_.size())) break;
    std::string record =
        find_published(is_sealed ? unpack_block(blocks_[*block]) : open_block_, id);
    if (record.empty()) continue;
    if (sampled_bytes_ > kMaxSampledBytes) sampled_ = {}, named_ = {}, sampled_bytes_ = 0;
    sampled_bytes_ += record.size();
    return sampled_[id] = std::move(record);
  }
  return none;
}

FrameId MethodTable::name(channel::JavaFrame frame, FrameKind kind, FrameTable& frames) {
  const std::pair key{std::bit_cast<std::uint64_t>(frame), kind};
  if (const auto known = named_.find(key); known != named_.end()) return known->second;
  const std::string& record = record_of(frame.method);
  if (record.empty()) {
    return frames.intern({.name = "[unknown Java method]", .kind = kind, .flags = kFrameUnnamed});
  }
  if (named_.size() >= kMaxNamedFrames) named_.clear();
  return named_[key] = decode_published(record, frame.bci, kind, frames);
}

}  // namespace jvmbpf
