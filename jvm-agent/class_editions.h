// Keeps a retransformation from undoing another tool's redefinition, such as a debugger's hot swap.
// The JVM reads a class's bytes before it locks the class. And before JDK 20, once a hook has
// rewritten a class, it starts from the bytes of that time for ever (JDK-7124710).
//
// The caller holds one lock around each of these.
#pragma once

#include <jni.h>

#include <span>

namespace jvmbpf::agent {

// Before RetransformClasses. Gives the reason if this class must be left as it is, or else null.
const char* note_edition(JNIEnv* env, jclass klass);
// In the class file hook that this causes. False if the hook was given outdated bytes.
bool confirm_edition(JNIEnv* env, jclass klass);
// After it, with the classes that it changed.
void settle_editions(JNIEnv* env, std::span<const jclass> changed);

// In a hook that another tool causes. False if the class must not be rewritten.
bool may_rewrite_for_another_tool(JNIEnv* env, jclass klass);

constexpr const char* kChangedByAnotherTool =
    "another tool has changed its class, which probes would undo before JDK 20";

}  // namespace jvmbpf::agent
