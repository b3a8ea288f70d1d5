#include "userspace/query/code_owner.h"

#include <re2/re2.h>

#include "userspace/query/libraries.h"

namespace jvmbpf {
namespace {

// By where its file is installed.
CodeOwner owner_of_python(const Frame& frame) {
  // Libraries generate code from strings, and Spark's workers import it from archives.
  static const RE2 installed{R"(^<string>$|/(site|dist)-packages/|/(pyspark|py4j-[^/]*)\.zip/)"};
  static const RE2 standard{R"(^$|^<frozen |/lib(64)?/python3(\.\d+t?|\d+t?\.zip)/)"};
  const re2::StringPiece file{frame.file.data(), frame.file.size()};
  const std::string_view package = frame.name.substr(0, frame.name.find('.'));
  if (RE2::PartialMatch(file, installed)) return {CodeOwner::kLibrary, package};
  if (RE2::PartialMatch(file, standard)) return {CodeOwner::kPlatform, "Python"};
  return {CodeOwner::kUser, package};
}

}  // namespace

CodeOwner owner_of(const Frame& frame) {
  if (frame.kind == FrameKind::kPython) return owner_of_python(frame);
  if (!is_java_frame(frame.kind)) return {};
  if (is_of_jdk(frame.name)) return {CodeOwner::kPlatform, "JDK"};
  return {is_of_library(frame.name) ? CodeOwner::kLibrary : CodeOwner::kUser,
          top_package(frame.name)};
}

bool is_platform_code(const Frame& frame) {
  return owner_of(frame).kind == CodeOwner::kPlatform || is_generated_class(frame.name);
}

}  // namespace jvmbpf
