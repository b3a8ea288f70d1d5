#include "symbolizer/hotspot/java_objects.h"

#include <algorithm>
#include <cstring>

#include "base/clock.h"
#include "bpf/thread_name.h"
#include "symbolizer/hotspot/page_cache.h"
#include "symbolizer/hotspot/thread_names.h"
#include "symbolizer/hotspot/vm_bytes.h"

namespace jvmbpf {

bool JavaObject::copy(std::uint32_t offset, void* out, std::size_t size) const {
  if (!type_) return false;
  if (offset + size > bytes_.size())
    return objects_->memory_.read(VirtAddr{address_ + offset}, out, size);
  std::memcpy(out, bytes_.data() + offset, size);
  return true;
}

std::uint32_t JavaObject::offset_of(std::string_view field) const {
  return type_ ? objects_->offset_in(*type_, field) : 0;
}

std::uint64_t JavaObject::reference(std::string_view field) const {
  if (!type_) return 0;
  return objects_->reference_size() == 4 ? number<std::uint32_t>(field)
                                         : number<std::uint64_t>(field);
}

JavaObject JavaObject::object(std::string_view field) const {
  return type_ ? objects_->follow(reference(field)) : JavaObject{};
}

bool JavaObject::has(std::string_view field) const {
  return type_ && object_of_word(&objects_->threads_, reference(field)) != 0;
}

JavaObject JavaObject::read_again() const { return type_ ? objects_->at(address_) : JavaObject{}; }

std::string JavaObject::text() const {
  const JavaObject value = object("value");
  if (!is("java/lang/String") || !value.is("[B")) return {};
  thread_name name{{.is_wide = number<std::uint8_t>("coder"), .is_known = 1}};
  name.header.size = static_cast<__u16>(
      std::min<std::size_t>(objects_->length_of(value),
                            name.header.is_wide != 0 ? sizeof(name.text) : MAX_NAME_CHARACTERS));
  if (!value.copy(objects_->threads_.array_data, name.text, name.header.size)) return {};
  return decode_thread_name(std::as_bytes(std::span{&name, 1}), "").value_or("");
}

JavaObjects::JavaObjects(const VmStructs& vm, const Memory& memory, const NameLayout& layout,
                         const thread_name_layout& threads)
    : vm_(vm),
      memory_(memory),
      layout_(layout),
      threads_(threads),
      heap_(vm, memory, layout),
      forwards_in_header_(vm.is_on(memory, "UseShenandoahGC")),
      has_mirror_handles_(java_release(vm, memory) >= jdk::kMirrorHandles),
      object_class_(well_known_class(vm, memory, "Object")),
      collected_heap_(
          vm.static_value<std::uint64_t>(memory, {"Universe::_collectedHeap"}).value_or(0)),
      first_super_(vm.offset({"Klass::_primary_supers[0]"}).value_or(0)),
      is_paused_(vm.offset({"CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active"})
                     .value_or(0)),
      collections_(vm.offset({"CollectedHeap::_total_collections"}).value_or(0)) {
  if (threads.bad_colors != 0) zgc_.emplace(vm, memory, threads.colored_low_bits != 0);
}

JavaObjects::Heap JavaObjects::catch_up() {
  constexpr std::size_t kMostClasses = 4096;
  if (const Nanos time = now(); time > classes_expire_ || classes_.size() > kMostClasses) {
    classes_.clear();  // Another may have taken the address of one that was unloaded.
    classes_expire_ = time + 60 * kSecond;
  }
  const VmBytes heap{memory_, collected_heap_,
                     std::max(is_paused_, collections_) + sizeof(std::uint32_t)};
  if (is_paused_ != 0 && heap.at<std::uint8_t>(is_paused_) != 0) {
    collections_seen_ = ~std::uint64_t{0};  // Not every pause is counted.
    return Heap::kPaused;
  }
  const std::pair seen{collections_seen_, bad_colors_};
  collections_seen_ = heap.at<std::uint32_t>(collections_);
  if (zgc_) bad_colors_ = zgc_->read_bad_colors();
  if (seen == std::pair{collections_seen_, bad_colors_}) return Heap::kAsBefore;
  last_text_ = {};
  return Heap::kChanged;
}

const std::string& JavaObjects::text_of(std::uint64_t reference) {
  if (reference != last_text_.first) last_text_ = {reference, follow(reference).text()};
  return last_text_.second;
}

JavaObject JavaObjects::at(std::uint64_t address) const {
  JavaObject object{};
  const auto read = [&] {
    const std::size_t in_page = PageCache::kPageSize - address % PageCache::kPageSize;
    return address != 0 && address % 8 == 0 &&
           (memory_.read(VirtAddr{address}, object.bytes_.data(), object.bytes_.size()) ||
            (in_page < object.bytes_.size() &&
             memory_.read(VirtAddr{address}, object.bytes_.data(), in_page)));
  };
  const auto word_at = [&](std::size_t offset) {
    std::uint64_t word = 0;
    std::memcpy(&word, &object.bytes_.at(offset), sizeof(word));
    return word;
  };
  if (!read()) return {};
  if (const auto copy = shenandoah_forwardee(forwards_in_header_ ? word_at(0) : 0)) {
    address = *copy;
    if (!read()) return {};
  }
  object.objects_ = this;
  object.address_ = address;
  object.type_ = class_of_word(word_at(threads_.class_word) & threads_.class_mask);
  return object;
}

JavaObject JavaObjects::follow(std::uint64_t reference) const {
  if (reference == 0) return {};
  return at(zgc_ ? zgc_->follow(reference, bad_colors_)
                 : object_of_reference(&threads_, reference));
}

JavaObject JavaObjects::in_root(std::uint64_t address) const {
  const std::uint64_t word = pointer_at(memory_, address);
  return at(zgc_ ? zgc_->follow(word, bad_colors_) : word);
}

JavaObject JavaObjects::in_handle(std::uint64_t handle) const {
  return in_root(threads_.object_is_in_handle != 0 ? pointer_at(memory_, handle) : handle);
}

JavaObject JavaObjects::running_on(std::uint64_t thread) const {
  return in_handle(thread + threads_.running_object);
}

std::uint64_t JavaObjects::mirror_slot(std::uint64_t klass) const {
  const std::uint64_t field = klass + vm_.offset({"Klass::_java_mirror"}).value_or(0);
  return has_mirror_handles_ ? pointer_at(memory_, field) : field;
}

JavaObject JavaObjects::statics_of(std::uint64_t klass) const {
  JavaObject statics = klass != 0 ? in_root(mirror_slot(klass)) : JavaObject{};
  if (!statics.is("java/lang/Class")) return {};
  statics.type_ = class_at(klass);
  return statics;
}

std::shared_ptr<const JavaClass> JavaObjects::class_at(std::uint64_t klass) const {
  if (const auto known = classes_.find(klass); known != classes_.end()) return known->second;
  if (pointer_at(memory_, klass + first_super_) != object_class_) return nullptr;
  auto name = layout_.symbol(memory_, pointer_at(memory_, klass + layout_.klass_name));
  if (!name) return nullptr;
  return classes_[klass] = std::make_shared<JavaClass>(JavaClass{klass, std::move(*name)});
}

std::uint32_t JavaObjects::offset_in(const JavaClass& type, std::string_view field) const {
  constexpr int kDeepest = 16;
  const absl::string_view key{field.data(), field.size()};
  if (const auto known = type.offsets.find(key); known != type.offsets.end()) return known->second;
  std::optional<std::uint32_t> offset;
  std::uint64_t klass = type.name.starts_with('[') ? 0 : type.klass;
  for (int depth = 0; depth < kDeepest && klass != 0 && !offset; ++depth) {
    offset = find_java_field(vm_, memory_, layout_, klass, field);
    klass = pointer_at(memory_, klass + layout_.klass_super);
  }
  return type.offsets[key] = offset.value_or(0);
}

std::uint64_t JavaObjects::first_reference_in(std::uint64_t array) const {
  const std::uint32_t size = reference_size();
  return array + (threads_.array_data + size - 1) / size * size;
}

}  // namespace jvmbpf
