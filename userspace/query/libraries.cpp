#include "userspace/query/libraries.h"

#include <algorithm>
#include <array>

namespace jvmbpf {
namespace {

constexpr auto kJdkPackages =
    std::to_array<std::string_view>({"java.", "javax.", "jdk.", "sun.", "com.sun."});
// clang-format off
constexpr auto kLibraryPackages = std::to_array<std::string_view>({
    "akka.", "brave.", "cats.", "ch.qos.logback.", "clojure.", "co.elastic.",
    "com.alibaba.druid.", "com.alibaba.fastjson", "com.amazonaws.", "com.azure.",
    "com.carrotsearch.", "com.codahale.", "com.ctc.wstx.", "com.datadoghq.", "com.datastax.",
    "com.esotericsoftware.", "com.fasterxml.", "com.github.benmanes.", "com.github.luben.",
    "com.github.mustachejava.", "com.google.", "com.hazelcast.", "com.ibm.icu.", "com.ibm.ws.",
    "com.jcraft.", "com.linecorp.armeria.", "com.lmax.", "com.maxmind.", "com.mchange.",
    "com.microsoft.sqlserver.", "com.mongodb.", "com.mysql.", "com.netflix.", "com.newrelic.",
    "com.nimbusds.", "com.oracle.", "com.rabbitmq.", "com.squareup.", "com.tdunning.",
    "com.thoughtworks.xstream.", "com.typesafe.", "com.zaxxer.", "datadog.", "feign.",
    "freemarker.", "graphql.", "groovy.", "io.aeron.", "io.dropwizard.",
    "io.github.resilience4j.", "io.grpc.", "io.helidon.", "io.javalin.", "io.jsonwebtoken.",
    "io.ktor.", "io.lettuce.", "io.micrometer.", "io.micronaut.", "io.netty.",
    "io.opentelemetry.", "io.prometheus.", "io.quarkus.", "io.r2dbc.", "io.reactivex.",
    "io.sentry.", "io.smallrye.", "io.undertow.", "io.vertx.", "it.unimi.dsi.", "jakarta.",
    "javassist.", "joptsimple.", "jvmbpf.", "kafka.", "kotlin.", "kotlinx.", "liquibase.",
    "net.bytebuddy.", "net.jpountz.", "net.sf.", "okhttp3.", "okio.", "oracle.",
    "org.HdrHistogram.", "org.agrona.", "org.antlr.", "org.aopalliance.", "org.apache.",
    "org.aspectj.", "org.bouncycastle.", "org.bson.", "org.codehaus.", "org.conscrypt.",
    "org.dom4j.", "org.eclipse.", "org.ehcache.", "org.elasticsearch.", "org.flywaydb.",
    "org.glassfish.", "org.graalvm.", "org.h2.", "org.hibernate.", "org.hsqldb.",
    "org.infinispan.", "org.jboss.", "org.jcodings.", "org.jctools.", "org.jgroups.",
    "org.joda.", "org.joni.", "org.jooq.", "org.json.", "org.junit.", "org.locationtech.",
    "org.mariadb.", "org.mockito.", "org.mybatis.", "org.objectweb.", "org.opensearch.",
    "org.osgi.", "org.postgresql.", "org.quartz.", "org.reactivestreams.", "org.redisson.",
    "org.roaringbitmap.", "org.rocksdb.", "org.slf4j.", "org.springframework.", "org.sqlite.",
    "org.tartarus.", "org.testng.", "org.thymeleaf.", "org.w3c.", "org.wildfly.", "org.xerial.",
    "org.xml.", "org.xnio.", "org.yaml.", "play.", "py4j.", "reactor.", "redis.clients.", "retrofit2.",
    "rx.", "scala.", "software.amazon.", "zio."});
// clang-format on

bool starts_with_any(std::string_view name, const auto& prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view each) { return name.starts_with(each); });
}

static_assert(std::ranges::is_sorted(kLibraryPackages));

// The entry of kLibraryPackages that starts the name. None of them starts another.
std::string_view library_of(std::string_view name) {
  const auto* after = std::ranges::upper_bound(kLibraryPackages, name);
  return after != kLibraryPackages.begin() && name.starts_with(after[-1]) ? after[-1] : "";
}

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace

bool is_of_jdk(std::string_view name) { return starts_with_any(name, kJdkPackages); }

bool is_generated_class(std::string_view name) {
  return has_part(name, "$$") || has_part(name, "$Proxy");
}

bool is_lambda(std::string_view name) { return has_part(name, ".lambda$"); }

bool is_of_library(std::string_view name) {
  return !library_of(name).empty() || has_part(name, ".shaded.");
}

std::string_view top_package(std::string_view name) {
  constexpr std::array kHomesOfSeveral{"com.google.",  "org.apache.",    "org.codehaus.",
                                       "org.eclipse.", "org.glassfish.", "net.sf."};
  const std::string_view known = library_of(name);
  if (!known.empty() && !starts_with_any(name, kHomesOfSeveral))
    return name.substr(0, name.find('.', known.size() - 1));
  const std::size_t method = name.rfind('.');
  const std::size_t package = name.substr(0, method).rfind('.');
  if (package == std::string_view::npos) return {};
  std::size_t end = 0;
  for (int names = 0; names < 3 && end < package; ++names) end = name.find('.', end + 1);
  return name.substr(0, end);
}

}  // namespace jvmbpf
