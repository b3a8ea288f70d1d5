#pragma once

#include <string>

#include "tests/hostile/mock.h"
#include "tests/support/temp_dir.h"

namespace jvmbpf::test {

// A FUSE mount in which every name without a dot is a file with the same bytes. Needs
// IN_OWN_NAMESPACES().
class FuseServer {
 public:
  explicit FuseServer(const std::string& contents);
  ~FuseServer();

  [[nodiscard]] const std::string& path() const { return mount_point_.path(); }
  // From now on it takes each request and never answers, which no signal gets its caller out of.
  void hang() const { server_.shared().ordered = true; }
  [[nodiscard]] std::uint64_t unanswered() const { return server_.shared().count; }
  [[nodiscard]] Pid pid() const { return server_.pid(); }
  // Fails those requests, so that their callers can be killed.
  void end() const { server_.kill(); }

 private:
  TempDir mount_point_;
  Mock server_;
};

}  // namespace jvmbpf::test
