#include "symbolizer/elf/native_module.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <optional>
#include <vector>

#include "symbolizer/elf/debug_files.h"
#include "symbolizer/elf/debuginfod.h"
#include "symbolizer/elf/function_finder.h"
#include "symbolizer/elf/source_index.h"

namespace jvmbpf {

class NativeModule::State {
 public:
  State(Fd fd, std::string path, const Fd& process_root, FrameTable& frames)
      : frames_(frames.lease()), path_(std::move(path)) {
    path_.resize(absl::StripSuffix(path_, " (deleted)").size());
    basename_ = path_.substr(path_.rfind('/') + 1);
    kind_ = basename_ == "libjvm.so" ? FrameKind::kJvm : FrameKind::kNative;
    auto file = ElfFile::open(std::move(fd));
    if (!file) return;
    file_ = std::move(*file);
    debug_ = find_debug_files(*file_, path_, process_root);
    if (!debug_.main && file_->section(".debug_info") == nullptr) {
      download_ = download_debug_files(file_->build_id());
    }
  }

  std::span<const FrameId> frames_at(FileOffset offset) {
    if (download_ && download_->finished) take_download();
    auto found = loaded_->by_offset.find(offset);
    if (found == loaded_->by_offset.end()) {
      if (loaded_->chains.size() >= kMaxCachedFrames) forget_frames();
      const auto first = static_cast<std::uint32_t>(loaded_->chains.size());
      append_frames(offset);
      const Chain chain{first, static_cast<std::uint32_t>(loaded_->chains.size()) - first};
      found = loaded_->by_offset.emplace(offset, chain).first;
    }
    return std::span{loaded_->chains}.subspan(found->second.first, found->second.count);
  }

  [[nodiscard]] std::size_t memory_bytes() const {
    constexpr std::size_t kBytesPerSection = 512;  // libelf's bookkeeping, and ours.
    constexpr std::size_t kBytesPerSlot = 17;
    const auto& [finder, source, by_start, by_offset, chains] = *loaded_;
    std::size_t bytes = (by_start.capacity() + by_offset.capacity()) * kBytesPerSlot +
                        chains.capacity() * sizeof(FrameId);
    for (const auto* file : {&file_, &debug_.main, &debug_.shared}) {
      if (*file) bytes += (*file)->sections().size() * kBytesPerSection;
    }
    if (finder) bytes += finder->memory_bytes();
    if (source) bytes += source->memory_bytes() / static_cast<std::size_t>(source.use_count());
    return bytes;
  }

  void release_memory() { loaded_ = std::make_unique<Loaded>(); }

 private:
  static constexpr std::size_t kMaxCachedFrames = 200'000;

  struct Chain {
    std::uint32_t first, count;
  };
  struct Loaded {
    std::optional<FunctionFinder> finder;
    std::shared_ptr<SourceIndex> source;
    absl::flat_hash_map<ElfAddr, FrameId> by_start;
    absl::flat_hash_map<FileOffset, Chain> by_offset;
    std::vector<FrameId> chains;
  };

  void take_download() {
    if (download_->files.main) {
      release_memory();
      debug_ = std::move(download_->files);
    }
    download_.reset();
  }

  void forget_frames() {
    loaded_->by_start.clear();
    loaded_->by_offset.clear();
    loaded_->chains.clear();
  }

  FrameId intern(const DemangledName& name, const SourceIndex::Place& place = {}) {
    return frames_.intern({name.name, path_, place.file, name.signature, place.line, kind_});
  }

  FrameId unnamed(std::uint64_t address) {
    const std::string name = absl::StrCat(basename_, "+0x", absl::Hex(address));
    return frames_.intern({.name = name, .module = path_, .kind = kind_, .flags = kFrameUnnamed});
  }

  FrameId function_at(FunctionFinder& finder, ElfAddr address) {
    const ElfAddr start = finder.start_of(address);
    const auto [entry, added] = loaded_->by_start.try_emplace(start);
    if (added) {
      const DemangledName name = finder.name_of(start);
      entry->second = name.name.empty() ? unnamed(raw(start)) : intern(name);
    }
    return entry->second;
  }

  void append_frames(FileOffset offset) {
    auto& [finder, source, by_start, by_offset, chains] = *loaded_;
    const auto address = file_ ? file_->to_elf_addr(offset) : std::nullopt;
    if (!file_ || !address) return chains.push_back(unnamed(raw(offset)));
    if (!finder) {
      finder.emplace(*file_, debug_.main ? &*debug_.main : nullptr);
      source = SourceIndex::open(debug_.main ? *debug_.main : *file_,
                                 debug_.shared ? &*debug_.shared : nullptr);
    }
    const FrameId function = function_at(*finder, *address);
    const auto places = source ? source->places_at(*address) : std::vector<SourceIndex::Place>{};
    if (places.empty()) return chains.push_back(function);

    for (const auto& inlined : std::span{places}.first(places.size() - 1)) {
      if (inlined.function.empty()) continue;
      chains.push_back(intern(demangle(std::string{inlined.function}), inlined));
    }
    const SourceIndex::Place& place = places.back();
    Frame outer = frames_[function];
    if (outer.flags == kFrameUnnamed && !place.function.empty()) {
      return chains.push_back(intern(demangle(std::string{place.function}), place));
    }
    outer.file = place.file;
    outer.line = place.line;
    chains.push_back(frames_.intern(outer));
  }

  FrameTable frames_;
  std::string path_;
  std::string basename_;
  FrameKind kind_;
  std::optional<ElfFile> file_;
  DebugFiles debug_;
  std::shared_ptr<DebugDownload> download_;
  std::unique_ptr<Loaded> loaded_ = std::make_unique<Loaded>();
};

NativeModule NativeModule::open(Fd file, std::string path, const Fd& process_root,
                                FrameTable& frames) {
  return NativeModule{
      std::make_unique<State>(std::move(file), std::move(path), process_root, frames)};
}

NativeModule::NativeModule(std::unique_ptr<State> state) : state_(std::move(state)) {}
NativeModule::NativeModule(NativeModule&&) noexcept = default;
NativeModule& NativeModule::operator=(NativeModule&&) noexcept = default;
NativeModule::~NativeModule() = default;

std::span<const FrameId> NativeModule::frames_at(FileOffset offset) {
  return state_->frames_at(offset);
}
std::size_t NativeModule::memory_bytes() const { return state_->memory_bytes(); }
void NativeModule::release_memory() { state_->release_memory(); }

}  // namespace jvmbpf
