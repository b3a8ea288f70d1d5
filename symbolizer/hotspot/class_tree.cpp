#include "symbolizer/hotspot/class_tree.h"

#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

void visit_subclasses(const Memory& memory, const NameLayout& layout, std::uint64_t super,
                      const std::function<bool(std::uint64_t klass)>& visit) {
  constexpr int kMostSubclasses = 200'000;
  std::uint64_t klass = pointer_at(memory, super + layout.klass_subclass);
  for (int i = 0; i < kMostSubclasses && klass != 0 && visit(klass); ++i)
    klass = pointer_at(memory, klass + layout.klass_sibling);
}

std::uint64_t find_subclass(const Memory& memory, const NameLayout& layout, std::uint64_t super,
                            std::string_view name) {
  std::uint64_t found = 0;
  visit_subclasses(memory, layout, super, [&](std::uint64_t klass) {
    if (layout.symbol(memory, pointer_at(memory, klass + layout.klass_name)) == name) found = klass;
    return found == 0;
  });
  return found;
}

}  // namespace jvmbpf
