#pragma once

// The labels that `-e live,holders` gives its samples. Waits for locks get the first too.
namespace jvmbpf {

constexpr const char* kLabelHolder = "holder";           // The root, or kUnknownHolder.
constexpr const char* kLabelHolderPath = "holder_path";  // The classes from there to the object.
constexpr const char* kHolderPathSeparator = " > ";
constexpr const char* kUnknownHolder = "[holder unknown]";

}  // namespace jvmbpf
