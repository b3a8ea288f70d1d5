#pragma once

#include <jni.h>

namespace jvmbpf::agent {

// A rewritten method keeps its id, but its lines move to other bytecode indexes.
void publish_changed_class(jclass klass);

}  // namespace jvmbpf::agent
