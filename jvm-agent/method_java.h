// The way from the agent into probes-java/. Its classes are defined once, and stay.
#pragma once

#include <jvmti.h>

#include <span>

#include "jvm-agent/method_table.h"

namespace jvmbpf::agent {

using MethodText = char[method_table::kTextSize];

// Lies at one address for the life of the JVM, since a probed call may end at any later time.
extern method_table::Header* probe_table;

// Those that return false or null leave an exception pending, for take_exception().
bool install_probe_classes(JNIEnv* env);
// A sandbox's class loader may hide the probe, and a probed method would then throw.
bool loader_sees_probe(JNIEnv* env, jobject loader);
jbyteArray rewrite_class(JNIEnv* env, std::span<const unsigned char> bytes,
                         std::span<const jmethodID> methods, std::span<const std::uint32_t> slots);
void take_exception(JNIEnv* env, MethodText& text);

// Times the probe on an empty method for about a millisecond, and keeps the best result so far.
void measure_probe_cost(JNIEnv* env);

}  // namespace jvmbpf::agent
