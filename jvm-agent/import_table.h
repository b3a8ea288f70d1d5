// Redirects the calls that loaded libraries make through their global offset tables.
#pragma once

#include <span>

namespace jvmbpf::agent {

struct ImportHook {
  const char* name;
  void* original;  // The process-wide definition.
  void* replacement;
  // Outside glibc, a library that defines these functions builds some on others, as musl's calloc
  // is on malloc. Its own calls are redirected only if this is set.
  bool also_in_definer;
};

// The hooks are one family. A library that has bound any of them elsewhere, to a private allocator
// or to another tool's hook, is left alone. Call it again for libraries that were loaded since.
void install_hooks(std::span<const ImportHook> hooks);
void remove_hooks(std::span<const ImportHook> hooks);

// Changes a pointer in a library's data, such as a vtable's, if it still has that value.
void replace_pointer(void** slot, void* value, void* target);

}  // namespace jvmbpf::agent
