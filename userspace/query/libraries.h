#pragma once

// Whose a Java method is, by its name.

#include <string_view>

namespace jvmbpf {

bool is_of_jdk(std::string_view name);
bool is_of_library(std::string_view name);       // A well-known one, or a shaded copy of any.
bool is_generated_class(std::string_view name);  // A lambda's, or a proxy.
bool is_lambda(std::string_view name);

// The first names of its package, as many as tell one product from another: `org.apache.lucene`,
// `io.netty`, `com.acme.shop`. Empty for the unnamed package.
std::string_view top_package(std::string_view name);

}  // namespace jvmbpf
