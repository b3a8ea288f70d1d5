#include "jvm-agent/method_search.h"

#include <fnmatch.h>

#include <cstdio>
#include <cstring>

#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

// What the probe calls, and what runs while a thread changes its identity.
constexpr const char* kNeverProbed[] = {
    "java.lang.JvmbpfProbe", "java.lang.Integer.",      "java.lang.Long.",
    "java.lang.Object.",     "java.lang.VirtualThread", "jdk.internal.misc.Unsafe.",
    "jdk.internal.vm.",      "jvmbpf.probes.",          "sun.misc.Unsafe."};

// Writes "pkg.Class.", and gives its length: 0 for a class that is left alone.
std::size_t write_class_part(jclass klass, MethodText& name) {
  JvmtiMemory<char> signature;
  if (vm.jvmti->GetClassSignature(klass, signature.out(), nullptr) != JVMTI_ERROR_NONE) return 0;
  const std::size_t length = std::strlen(signature.get()) - 1;
  if (signature.get()[0] != 'L' || length >= sizeof(name)) return 0;
  std::memcpy(name, signature.get() + 1, length + 1);
  // A lambda's class ends in a number. Before JDK 15, retransforming one can crash (JDK-8145964).
  const char* slash = std::strrchr(name, '/');
  if (slash != nullptr && slash[1] >= '0' && slash[1] <= '9') return 0;
  for (char& letter : std::span{name, length}) {
    if (letter == '/' || letter == ';') letter = '.';
  }
  for (const char* prefix : kNeverProbed) {
    if (std::strncmp(name, prefix, std::strlen(prefix)) == 0) return 0;
  }
  return length;
}

std::span<const method_table::Pattern> asked_patterns() {
  const std::uint32_t count = probe_table->pattern_count;
  return {probe_table->patterns, count <= method_table::kMaxPatterns ? count : 0};
}

bool may_match_in_class(const char* class_part, std::size_t length) {
  for (const method_table::Pattern& pattern : asked_patterns()) {
    const std::size_t literal = std::strcspn(pattern.text, "*?[");
    if (std::strncmp(pattern.text, class_part, literal < length ? literal : length) == 0)
      return true;
  }
  return false;
}

std::uint32_t patterns_matching(const char* name) {
  std::uint32_t bits = 0;
  std::uint32_t bit = 1;
  for (const method_table::Pattern& pattern : asked_patterns()) {
    if (::fnmatch(pattern.text, name, FNM_NOESCAPE) == 0) bits |= bit;
    bit <<= 1;
  }
  return bits;
}

// A bridge only calls the method of the same name, and would count each call twice.
bool has_body_to_time(jmethodID method) {
  constexpr jint kBridge = 0x40, kNative = 0x100, kAbstract = 0x400;
  jint modifiers = 0;
  return vm.jvmti->GetMethodModifiers(method, &modifiers) == JVMTI_ERROR_NONE &&
         (modifiers & (kBridge | kNative | kAbstract)) == 0;
}

}  // namespace

void for_each_match(jclass klass, void (*found)(const MatchedMethod&, void*), void* context) {
  MethodText name;
  const std::size_t length = write_class_part(klass, name);
  if (length == 0 || !may_match_in_class(name, length)) return;
  jboolean modifiable = JNI_FALSE;
  JvmtiMemory<jmethodID> methods;
  jint count = 0;
  vm.jvmti->IsModifiableClass(klass, &modifiable);
  if (modifiable == JNI_FALSE ||
      vm.jvmti->GetClassMethods(klass, &count, methods.out()) != JVMTI_ERROR_NONE) {
    return;
  }
  for (jmethodID method : std::span{methods.get(), static_cast<std::size_t>(count)}) {
    JvmtiMemory<char> own_name;
    JvmtiMemory<char> descriptor;
    if (vm.jvmti->GetMethodName(method, own_name.out(), descriptor.out(), nullptr) !=
            JVMTI_ERROR_NONE ||
        own_name.get()[0] == '<' || !has_body_to_time(method)) {
      continue;
    }
    std::snprintf(name + length, sizeof(name) - length, "%s", own_name.get());
    if (const std::uint32_t patterns = patterns_matching(name); patterns != 0) {
      found({method, name, descriptor.get(), patterns}, context);
    }
  }
}

}  // namespace jvmbpf::agent
