#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"
#include "userspace/query/libraries.h"

namespace jvmbpf {

// Tells the user's own frames: those that `--mine` names, or else all of Java and Python that are
// neither the platform's nor a library's, and those of host(). It borrows its arguments.
class OwnCode {
 public:
  // With `samples`, host() goes by those alone.
  OwnCode(const Profile& profile, const std::vector<std::string>& mine,
          const std::vector<const Sample*>* samples = nullptr)
      : profile_(profile), mine_(mine), samples_(samples) {}

  // Where a server such as OpenSearch is all there is, its package, which then counts as the
  // user's.
  [[nodiscard]] std::string_view host() const;
  [[nodiscard]] bool contains(FrameId id) const;
  // The name that says most of where a stack is: its innermost own frame, or else its innermost
  // that is not the JDK's, the JVM's or the C library's, or else its leaf.
  [[nodiscard]] std::string_view site_of(StackId stack) const;
  // From the root: its own frames but for lambdas that only call on, or else just that name.
  [[nodiscard]] std::vector<std::string_view> path_of(StackId stack) const;

 private:
  const Profile& profile_;
  const std::vector<std::string>& mine_;
  const std::vector<const Sample*>* samples_;
  mutable std::optional<std::string_view> host_;
  mutable std::vector<std::optional<bool>> verdicts_;  // By FrameId.
};

}  // namespace jvmbpf
