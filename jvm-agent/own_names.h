// Puts shared memory and classes into the JVM under names with this build's tag. See build_tag.h.
#pragma once

#include <jni.h>

#include <cstddef>

namespace jvmbpf::agent {

// A name, a dash and the tag.
struct TaggedName {
  explicit TaggedName(const char* name);
  char text[48];
};

// A sealed memfd of that size, or -1.
int create_shared_memory(const char* name, std::size_t size);

// Defines a boot class, with the tag in place of each BUILDTAG in it. Null if that fails.
jclass define_tagged_class(JNIEnv* env, const void* bytes, std::size_t size);

}  // namespace jvmbpf::agent
