#pragma once

#include <string>

namespace jvmbpf {

struct Container {
  std::string id;
  std::string name;  // The id's first 12 digits, if no runtime's state names it.
  std::string pod;   // These two on Kubernetes only.
  std::string pod_namespace;

  bool operator==(const Container&) const = default;
};

}  // namespace jvmbpf
