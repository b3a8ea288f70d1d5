#include "symbolizer/hotspot/page_cache.h"

#include <algorithm>
#include <cstring>

namespace jvmbpf {

const char* PageCache::page_at(std::uint64_t start) const {
  constexpr std::size_t kMaxPages = 256;
  if (const auto found = pages_.find(start); found != pages_.end()) return found->second.get();
  auto page = std::make_unique_for_overwrite<char[]>(page_size_);
  if (!memory_.read(VirtAddr{start}, page.get(), page_size_)) return nullptr;
  if (pages_.size() == kMaxPages) pages_.clear();
  return pages_.emplace(start, std::move(page)).first->second.get();
}

bool PageCache::read(VirtAddr address, void* out, std::size_t size) const {
  if (size > page_size_) return memory_.read(address, out, size);
  for (std::size_t done = 0; done < size;) {
    const std::uint64_t at = raw(address) + done;
    const std::size_t skip = at % page_size_;
    const char* page = page_at(at - skip);
    if (page == nullptr) return false;
    const std::size_t piece = std::min(size - done, page_size_ - skip);
    std::memcpy(static_cast<char*>(out) + done, page + skip, piece);
    done += piece;
  }
  return true;
}

}  // namespace jvmbpf
