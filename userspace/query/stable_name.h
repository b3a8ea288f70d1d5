#pragma once

#include <string>

namespace jvmbpf {

// A frame's name without the numbers that generated classes, lambdas and a compiler's copies get
// anew in each build or run, so that one function has one name on both sides of a deploy.
std::string stable_name(std::string name);

}  // namespace jvmbpf
