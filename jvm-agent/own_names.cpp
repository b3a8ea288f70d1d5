#include "jvm-agent/own_names.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "jvm-agent/build_tag.h"

// The linker's name for this library's first byte.
extern "C" [[gnu::visibility("hidden")]] const char own_image[] asm("__ehdr_start");

namespace jvmbpf::agent {

TaggedName::TaggedName(const char* name) {
  std::snprintf(text, sizeof(text), "%s-%s", name, build_tag_of(own_image).data());
}

int create_shared_memory(const char* name, std::size_t size) {
  // The C library has had a function for this only since glibc 2.27.
  const auto fd = static_cast<int>(
      ::syscall(SYS_memfd_create, TaggedName{name}.text, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (fd < 0) return -1;
  if (::ftruncate(fd, static_cast<off_t>(size)) == 0 &&
      ::fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    return fd;
  }
  ::close(fd);
  return -1;
}

jclass define_tagged_class(JNIEnv* env, const void* bytes, std::size_t size) {
  constexpr char kMark[] = "BUILDTAG";
  constexpr std::size_t kLength = sizeof(kMark) - 1;
  static_assert(sizeof(kMark) == sizeof(BuildTag));
  auto* copy = static_cast<jbyte*>(std::malloc(size));
  if (copy == nullptr) return nullptr;
  std::memcpy(copy, bytes, size);
  while (void* mark = ::memmem(copy, size, kMark, kLength)) {
    std::memcpy(mark, build_tag_of(own_image).data(), kLength);
  }
  jclass klass = env->DefineClass(nullptr, nullptr, copy, static_cast<jsize>(size));
  std::free(copy);
  return klass;
}

}  // namespace jvmbpf::agent
