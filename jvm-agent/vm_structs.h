#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstring>

namespace jvmbpf::agent {

template <typename T>
T value_at(std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the JVM's tables give addresses as numbers.
  return address == 0 ? T{} : *reinterpret_cast<const T*>(address);
}

// HotSpot's description of its own structures. What it lacks is 0.
class VmStructs {
 public:
  explicit VmStructs(void* libjvm) : libjvm_(libjvm) {}

  [[nodiscard]] std::uintptr_t offset(const char* type, const char* field) const {
    return column(type, field, "gHotSpotVMStructEntryOffsetOffset");
  }
  [[nodiscard]] bool is_pointer(const char* type, const char* field) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): this column holds a text.
    const auto* text =
        reinterpret_cast<const char*>(column(type, field, "gHotSpotVMStructEntryTypeStringOffset"));
    return text != nullptr && std::strchr(text, '*') != nullptr;
  }
  [[nodiscard]] std::uintptr_t static_word(const char* type, const char* field) const {
    return value_at<std::uintptr_t>(column(type, field, "gHotSpotVMStructEntryAddressOffset"));
  }
  [[nodiscard]] std::uintptr_t size_of(const char* type) const {
    const std::uintptr_t entry = find("gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride",
                                      "gHotSpotVMTypeEntryTypeNameOffset", type);
    return entry == 0 ? 0
                      : value_at<std::uintptr_t>(entry + variable("gHotSpotVMTypeEntrySizeOffset"));
  }
  [[nodiscard]] std::int32_t constant(const char* name) const {
    const std::uintptr_t entry =
        find("gHotSpotVMIntConstants", "gHotSpotVMIntConstantEntryArrayStride",
             "gHotSpotVMIntConstantEntryNameOffset", name);
    return entry == 0
               ? 0
               : value_at<std::int32_t>(entry + variable("gHotSpotVMIntConstantEntryValueOffset"));
  }

 private:
  std::uintptr_t find(const char* table, const char* stride_name, const char* name_column,
                      const char* wanted) const {
    const std::uintptr_t stride = variable(stride_name);
    const std::uintptr_t name_at = variable(name_column);
    for (auto entry = variable(table); entry != 0 && stride != 0; entry += stride) {
      const auto* name = value_at<const char*>(entry + name_at);
      if (name == nullptr) break;
      if (std::strcmp(name, wanted) == 0) return entry;
    }
    return 0;
  }

  [[nodiscard]] std::uintptr_t variable(const char* name) const {
    return value_at<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(::dlsym(libjvm_, name)));
  }

  std::uintptr_t column(const char* type, const char* field, const char* column_name) const {
    const std::uintptr_t stride = variable("gHotSpotVMStructEntryArrayStride");
    const std::uintptr_t type_at = variable("gHotSpotVMStructEntryTypeNameOffset");
    const std::uintptr_t field_at = variable("gHotSpotVMStructEntryFieldNameOffset");
    for (auto entry = variable("gHotSpotVMStructs"); entry != 0 && stride != 0; entry += stride) {
      const auto* entry_type = value_at<const char*>(entry + type_at);
      const auto* entry_field = value_at<const char*>(entry + field_at);
      if (entry_type == nullptr || entry_field == nullptr) break;
      if (std::strcmp(entry_type, type) == 0 && std::strcmp(entry_field, field) == 0) {
        return value_at<std::uintptr_t>(entry + variable(column_name));
      }
    }
    return 0;
  }

  void* libjvm_;
};

}  // namespace jvmbpf::agent
