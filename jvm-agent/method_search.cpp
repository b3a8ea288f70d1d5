#include "jvm-agent/method_search.h"

#include <algorithm>
#include <cstring>

#include "jvm-agent/buffer.h"
#include "jvm-agent/vm.h"

namespace jvmbpf::agent {
namespace {

// What the probe calls, and what runs while a thread changes its identity.
constexpr const char* kNeverProbed[] = {
    "java.lang.JvmbpfProbe", "java.lang.Integer.",      "java.lang.Long.",
    "java.lang.Object.",     "java.lang.VirtualThread", "jdk.internal.misc.Unsafe.",
    "jdk.internal.vm.",      "jvmbpf.probes.",          "sun.misc.Unsafe."};

// Makes "pkg.Class." of a class's signature, in place. Null for a class that is left alone.
const char* to_class_part(char* signature) {
  if (signature[0] != 'L') return nullptr;
  char* name = signature + 1;
  // A lambda's class ends in a number. Before JDK 15, retransforming one can crash (JDK-8145964).
  const char* slash = std::strrchr(name, '/');
  if (slash != nullptr && slash[1] >= '0' && slash[1] <= '9') return nullptr;
  for (char& letter : std::span{name, std::strlen(name)}) {
    if (letter == '/' || letter == ';') letter = '.';
  }
  for (const char* prefix : kNeverProbed) {
    if (std::strncmp(name, prefix, std::strlen(prefix)) == 0) return nullptr;
  }
  return name;
}

std::span<const method_table::Pattern> asked_patterns() {
  const std::uint32_t count = probe_table->pattern_count;
  return {probe_table->patterns, count <= method_table::kMaxPatterns ? count : 0};
}

const char* text_of(const method_table::Pattern& pattern) {
  return probe_table->pattern_texts + std::min(pattern.text, method_table::kPatternBytes - 1);
}

// By bytes. fnmatch() would go by the JVM's locale, in which modified UTF-8 may be no valid text.
bool matches_pattern(const char* pattern, const char* name) {
  const char* after_star = nullptr;
  const char* star_end = nullptr;  // In the name.
  while (*name != '\0') {
    if (*pattern == '*') {
      after_star = ++pattern;
      star_end = name;
    } else if (*pattern == *name) {
      ++pattern;
      ++name;
    } else if (after_star != nullptr) {
      pattern = after_star;
      name = ++star_end;
    } else {
      return false;
    }
  }
  return pattern[std::strspn(pattern, "*")] == '\0';
}

bool may_match_in_class(const char* class_part, std::size_t length) {
  for (const method_table::Pattern& pattern : asked_patterns()) {
    const std::size_t literal = std::strcspn(text_of(pattern), "*");
    if (std::strncmp(text_of(pattern), class_part, literal < length ? literal : length) == 0)
      return true;
  }
  return false;
}

std::uint32_t patterns_matching(const char* name) {
  std::uint32_t bits = 0;
  std::uint32_t bit = 1;
  for (const method_table::Pattern& pattern : asked_patterns()) {
    if (matches_pattern(text_of(pattern), name)) bits |= bit;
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
  JvmtiMemory<char> signature;
  if (vm.jvmti->GetClassSignature(klass, signature.out(), nullptr) != JVMTI_ERROR_NONE) return;
  const char* class_part = to_class_part(signature.get());
  if (class_part == nullptr || !may_match_in_class(class_part, std::strlen(class_part))) return;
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
    Buffer name;
    name.append(class_part, std::strlen(class_part));
    name.append(own_name.get(), std::strlen(own_name.get()) + 1);
    if (!name.whole()) continue;
    if (const std::uint32_t patterns = patterns_matching(name.data()); patterns != 0) {
      found({method, name.data(), descriptor.get(), patterns}, context);
    }
  }
}

}  // namespace jvmbpf::agent
