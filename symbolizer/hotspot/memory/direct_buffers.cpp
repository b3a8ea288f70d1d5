#include "symbolizer/hotspot/memory/direct_buffers.h"

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "symbolizer/hotspot/class_tree.h"
#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

void DirectBuffers::find_new_classes() {
  constexpr std::size_t kMostCopies = 16;
  const PageCache pages{objects_.memory()};
  const NameLayout& layout = objects_.layout();
  const std::uint64_t object = well_known_class(objects_.vm(), pages, "Object");
  const std::uint64_t known =
      std::exchange(newest_class_, pointer_at(pages, object + layout.klass_subclass));
  visit_subclasses(pages, layout, object, [&](std::uint64_t klass) {
    const std::string name =
        layout.symbol(pages, pointer_at(pages, klass + layout.klass_name)).value_or("");
    if (name == "java/nio/Bits") bits_ = klass;
    if (name == "java/lang/ref/Reference")
      phantom_reference_ = find_subclass(pages, layout, klass, "java/lang/ref/PhantomReference");
    if (name.ends_with("netty/util/internal/PlatformDependent") &&
        netty_classes_.size() < kMostCopies && std::ranges::count(netty_classes_, klass) == 0)
      netty_classes_.push_back(klass);
    return klass != known;
  });
  for (const char* name : {"jdk/internal/ref/Cleaner", "sun/misc/Cleaner"}) {
    if (cleaner_ == 0 && bits_ != 0)
      cleaner_ = find_subclass(pages, layout, phantom_reference_, name);
  }
}

std::vector<AddressRange> DirectBuffers::list(Nanos deadline) const {
  std::vector<AddressRange> buffers;
  for (JavaObject cleaner = objects_.statics_of(cleaner_).object("first");
       cleaner && now() < deadline;) {
    if (const JavaObject thunk = cleaner.object("thunk");
        thunk.is("java/nio/DirectByteBuffer$Deallocator")) {
      const auto address = thunk.number<std::uint64_t>("address");
      if (address != 0) buffers.push_back({address, address + thunk.number<std::uint64_t>("size")});
    }
    const std::uint64_t last = cleaner.address();
    cleaner = cleaner.object("next");
    if (cleaner.address() == last) break;  // It was taken off the list.
  }
  return buffers;
}

std::optional<DirectBuffers::Found> DirectBuffers::read(Nanos deadline) {
  using enum JavaObjects::Heap;
  find_new_classes();
  const auto counter = [&](std::uint64_t klass, const char* name) {
    return std::max<std::int64_t>(
        objects_.statics_of(klass).object(name).number<std::int64_t>("value"), 0);
  };
  for (int failures = 0; failures < 3 && now() < deadline;) {
    if (objects_.catch_up() == kPaused) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
      continue;
    }
    const std::uint64_t total =
        counter(bits_, "RESERVED_MEMORY") | counter(bits_, "reservedMemory");
    std::uint64_t nettys = 0;
    for (const std::uint64_t klass : netty_classes_)
      nettys += counter(klass, "DIRECT_MEMORY_COUNTER");
    if (objects_.catch_up() != kAsBefore) continue;
    total_ = total;
    nettys_ = nettys;
    std::vector<AddressRange> listed = list(deadline);
    if (objects_.catch_up() == kAsBefore) {
      listed_ = std::move(listed);
      break;
    }
    ++failures;
  }
  if (!total_) return std::nullopt;
  Found found{listed_, *total_};
  for (const AddressRange& buffer : found.listed)
    found.unlisted -= std::min(found.unlisted, buffer.size());
  found.nettys = nettys_;
  return found;
}

}  // namespace jvmbpf
