#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"

namespace jvmbpf {

// These go by the name of a Java method.
bool is_of_jdk(std::string_view name);
bool is_generated_class(std::string_view name);  // A lambda's, or a proxy.
bool is_lambda(std::string_view name);

// Tells the user's own frames: those that `--mine` names, or else all Java frames that are neither
// the JDK's nor a known library's. It borrows both arguments.
class OwnCode {
 public:
  OwnCode(const Profile& profile, const std::vector<std::string>& mine)
      : profile_(profile), mine_(mine) {}

  [[nodiscard]] bool contains(FrameId id) const;
  // The name that says most of where a stack is: its innermost own frame, or else its innermost
  // that is not the JDK's, the JVM's or the C library's, or else its leaf.
  [[nodiscard]] std::string_view site_of(StackId stack) const;
  // From the root: its own frames but for lambdas that only call on, or else just that name.
  [[nodiscard]] std::vector<std::string_view> path_of(StackId stack) const;

 private:
  const Profile& profile_;
  const std::vector<std::string>& mine_;
  mutable std::vector<std::optional<bool>> verdicts_;  // By FrameId.
};

}  // namespace jvmbpf
