#include "symbolizer/hotspot/memory/object_scanner.h"

#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

ObjectScanner::ObjectScanner(const JavaObjects& objects)
    : objects_(objects),
      is_compressed_(objects.reference_size() == 4),
      klass_in_mirror_(
          objects.vm()
              .static_value<std::uint32_t>(objects.memory(), {"java_lang_Class::_klass_offset"})
              .value_or(0)),
      count_in_mirror_(
          objects.vm()
              .static_value<std::uint32_t>(objects.memory(),
                                           {"java_lang_Class::_static_oop_field_count_offset"})
              .value_or(0)),
      forwards_in_header_(objects.vm().is_on(objects.memory(), "UseShenandoahGC")),
      zgc_tables_(objects.memory()),
      windows_(kWindow * kWindows),
      starts_(kWindows, 1) {
  if (objects.threads().bad_colors != 0)
    bad_colors_ = zgc_.emplace(objects.vm(), zgc_tables_, false).read_bad_colors();
}

std::uint64_t ObjectScanner::through_zgc(std::uint64_t pointer) {
  constexpr std::uint64_t kLookupsPerCache = 1 << 14;
  if (++lookups_ % kLookupsPerCache == 0) zgc_tables_.clear();
  return zgc_ ? zgc_->follow(pointer, bad_colors_) : pointer;
}

std::uint64_t ObjectScanner::newest_copy(std::uint64_t object) {
  const std::uint64_t header = forwards_in_header_ ? read<std::uint64_t>(object) : 0;
  return shenandoah_forwardee(header).value_or(object);
}

void ObjectScanner::fill(std::uint64_t index, std::uint64_t start) {
  starts_[index] = start;
  char* window = &windows_[index * kWindow];
  if (!objects_.memory().read(VirtAddr{start}, window, kWindow)) std::memset(window, 0, kWindow);
}

// As in oops/klass.hpp and oops/instanceKlass.hpp.
ObjectScanner::Shape ObjectScanner::shape_of(std::shared_ptr<const JavaClass> type) const {
  constexpr std::uint32_t kArrayOfObjects = 0x80, kMostBlocks = 1024, kMostReferences = 65'536;
  const PageCache memory{objects_.memory()};
  const VmStructs& vm = objects_.vm();
  const std::uint64_t klass = type->klass;
  const auto number = [&](VmStructs::Names names) {
    return memory.get<std::uint32_t>(klass + vm.offset(names).value_or(0)).value_or(0);
  };
  const std::uint32_t helper = number({"Klass::_layout_helper"});
  Shape shape{.kind = helper >> 24 == kArrayOfObjects ? Shape::kArray : Shape::kPlain,
              .type = std::move(type)};
  if (shape.type->name.starts_with('[')) return shape;
  shape.size = helper & ~7U;
  const std::uint64_t blocks =
      klass + vm.size_of({"InstanceKlass"}).value_or(0) +
      8 * (std::uint64_t{number({"Klass::_vtable_len", "InstanceKlass::_vtable_len"})} +
           number({"InstanceKlass::_itable_len"}));
  const std::uint64_t count =
      std::min(number({"InstanceKlass::_nonstatic_oop_map_size"}), kMostBlocks);
  const VmBytes map{memory, blocks, 8 * count};
  for (std::uint64_t block = 0; block < count; ++block) {
    for (std::uint32_t i = 0;
         i < map.at<std::uint32_t>(8 * block + 4) && shape.offsets.size() < kMostReferences; ++i)
      shape.offsets.push_back(map.at<std::uint32_t>(8 * block) + i * objects_.reference_size());
  }
  if (shape.type->name == "java/lang/Class") shape.kind = Shape::kMirror;
  // Its ancestors are listed by depth.
  if (pointer_at(memory, klass + vm.offset({"Klass::_primary_supers[0]"}).value_or(0) + 8) ==
      well_known_class(vm, memory, "Thread"))
    shape.kind = Shape::kThread;
  return shape;
}

std::optional<std::uint32_t> ObjectScanner::shape_at(std::uint64_t object) {
  constexpr std::size_t kMostShapes = 500'000;
  const std::uint64_t word =
      read<std::uint64_t>(object + objects_.threads().class_word) & objects_.threads().class_mask;
  if (const auto known = by_class_word_.find(word); known != by_class_word_.end())
    return known->second;
  auto type = shapes_.size() < kMostShapes ? objects_.class_of_word(word) : nullptr;
  if (!type) return std::nullopt;
  shapes_.push_back(shape_of(std::move(type)));
  return by_class_word_[word] = static_cast<std::uint32_t>(shapes_.size() - 1);
}

ObjectScanner::Statics ObjectScanner::statics_in(std::uint64_t mirror) {
  return {read<std::uint64_t>(mirror + klass_in_mirror_),
          read<std::uint32_t>(mirror + count_in_mirror_) & UINT16_MAX};
}

AddressRange ObjectScanner::elements_of(std::uint64_t array) {
  const std::uint64_t size = objects_.reference_size();
  const std::uint64_t first = objects_.first_reference_in(array);
  return {first, first + size * read<std::uint32_t>(array + objects_.threads().array_length)};
}

}  // namespace jvmbpf
