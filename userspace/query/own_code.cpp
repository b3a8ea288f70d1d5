#include "userspace/query/own_code.h"

#include <algorithm>
#include <array>

namespace jvmbpf {
namespace {

constexpr auto kJdkPackages =
    std::to_array<std::string_view>({"java.", "javax.", "jdk.", "sun.", "com.sun."});
// clang-format off
constexpr auto kLibraryPackages = std::to_array<std::string_view>({
    "akka.", "brave.", "ch.qos.logback.", "clojure.", "com.amazonaws.", "com.codahale.",
    "com.datadoghq.", "com.datastax.", "com.fasterxml.", "com.github.benmanes.", "com.google.",
    "com.ibm.ws.", "com.linecorp.armeria.", "com.lmax.", "com.mchange.", "com.microsoft.sqlserver.",
    "com.mongodb.", "com.mysql.", "com.netflix.", "com.newrelic.", "com.rabbitmq.", "com.zaxxer.",
    "datadog.", "feign.", "graphql.", "groovy.", "io.dropwizard.", "io.github.resilience4j.",
    "io.grpc.", "io.helidon.", "io.javalin.", "io.ktor.", "io.lettuce.", "io.micrometer.",
    "io.micronaut.", "io.netty.", "io.opentelemetry.", "io.prometheus.", "io.quarkus.",
    "io.reactivex.", "io.smallrye.", "io.undertow.", "io.vertx.", "jakarta.", "jvmbpf.", "kafka.",
    "kotlin.", "kotlinx.", "net.bytebuddy.", "okhttp3.", "okio.", "oracle.", "org.apache.",
    "org.aspectj.", "org.bouncycastle.", "org.codehaus.", "org.eclipse.", "org.elasticsearch.",
    "org.glassfish.", "org.h2.", "org.hibernate.", "org.jboss.", "org.jctools.", "org.jooq.",
    "org.junit.", "org.mariadb.", "org.mybatis.", "org.opensearch.", "org.postgresql.",
    "org.quartz.", "org.redisson.", "org.slf4j.", "org.springframework.", "org.wildfly.",
    "org.xnio.", "org.yaml.", "play.", "reactor.", "redis.clients.", "retrofit2.", "scala.",
    "software.amazon.", "zio."});
// clang-format on

bool starts_with_any(std::string_view name, const auto& prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view each) { return name.starts_with(each); });
}

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_plumbing(const Frame& frame) {
  if (is_java_frame(frame.kind)) return is_of_jdk(frame.name) || is_generated_class(frame.name);
  const auto is_in = [&](std::string_view file) { return has_part(frame.module, file); };
  return frame.kind != FrameKind::kNative ||
         std::ranges::any_of(std::array{"/libc.so", "/libc-", "/libpthread", "/ld-musl",
                                        "/libjava.so", "/libnio.so", "/libnet.so", "/libjli.so"},
                             is_in);
}

}  // namespace

bool is_of_jdk(std::string_view name) { return starts_with_any(name, kJdkPackages); }

bool is_generated_class(std::string_view name) {
  return has_part(name, "$$") || has_part(name, "$Proxy");
}

bool is_lambda(std::string_view name) { return has_part(name, ".lambda$"); }

bool OwnCode::contains(FrameId id) const {
  if (raw(id) >= verdicts_.size()) verdicts_.resize(profile_.frames.size());
  std::optional<bool>& verdict = verdicts_[raw(id)];
  if (verdict) return *verdict;
  const Frame frame = profile_.frames[id];
  if (frame.kind == FrameKind::kLabel || (frame.flags & kFrameUnnamed) != 0 ||
      is_generated_class(frame.name)) {
    verdict = false;
  } else if (!mine_.empty()) {
    verdict = starts_with_any(frame.name, mine_);
  } else {
    verdict = is_java_frame(frame.kind) && !is_of_jdk(frame.name) &&
              !starts_with_any(frame.name, kLibraryPackages) && !has_part(frame.name, ".shaded.");
  }
  return *verdict;
}

std::string_view OwnCode::site_of(StackId stack) const {
  std::string_view leaf, in_library;
  for (; stack != kEmptyStack; stack = profile_.stacks[raw(stack)].parent) {
    const FrameId id = profile_.stacks[raw(stack)].frame;
    const Frame frame = profile_.frames[id];
    if (contains(id)) return frame.name;
    if (in_library.empty() && !is_plumbing(frame)) in_library = frame.name;
    if (leaf.empty() && frame.kind != FrameKind::kKernel && frame.kind != FrameKind::kLabel)
      leaf = frame.name;
  }
  return in_library.empty() ? leaf : in_library;
}

std::vector<std::string_view> OwnCode::path_of(StackId stack) const {
  std::vector<std::string_view> path;
  for (const FrameId id : profile_.frames_of(stack)) {
    const std::string_view name = profile_.frames[id].name;
    if (contains(id) && (path.empty() || (name != path.back() && !is_lambda(name))))
      path.push_back(name);
  }
  if (path.empty()) path.push_back(site_of(stack));
  std::ranges::reverse(path);
  return path;
}

}  // namespace jvmbpf
