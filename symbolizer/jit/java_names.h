#pragma once

#include <string>
#include <string_view>

namespace jvmbpf {

// The JVM's modified UTF-8 as UTF-8: surrogate pairs are joined and NUL is one byte. Other bytes
// pass unchanged, valid or not.
std::string from_modified_utf8(std::string_view text);
// The way back, for text without a NUL.
std::string to_modified_utf8(std::string_view text);

// "java.util.Map$Entry" from HotSpot's "java/util/Map$Entry" or JVMTI's "Ljava/util/Map$Entry;".
// Lambdas and other hidden classes lose their address and counter, so that runs compare.
std::string java_class_name(std::string_view internal_name);

// "package.Class.method", from names in modified UTF-8.
std::string java_frame_name(std::string_view internal_class_name, std::string_view method);

}  // namespace jvmbpf
