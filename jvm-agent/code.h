#pragma once

namespace jvmbpf::agent {

// False where the CompiledMethodLoad event can crash the JVM, or would make too many method ids.
bool may_post_compiled_code();

}  // namespace jvmbpf::agent
