// What a process publishes in OpenTelemetry's way: a thread's record, and then the process's
// payload.
#include <protozero/pbf_writer.hpp>

#include "tests/fuzz/targets/targets.h"
#include "userspace/resolver/published_context.h"

namespace jvmbpf::test {
namespace {

std::string context_field(std::uint32_t number, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer{message}.add_bytes(number, bytes);
  return message;
}

std::vector<std::string> context_seeds() {
  const auto attribute = [](const std::string& key, const std::string& value) {
    return context_field(1, key) + context_field(2, value);
  };
  const std::string keys = context_field(1, context_field(1, "http.route")) +
                           context_field(1, context_field(1, "http_method"));
  return {bytes_of(trace_context{{1}, {1}, 1, 0, 8, {0, 1, '/', 1, 3, 'G', 'E', 'T'}}) +
          context_field(1, context_field(1, attribute("service.name", context_field(1, "shop")))) +
          context_field(2, attribute("threadlocal.schema_version", context_field(1, "tls_v1"))) +
          context_field(2, attribute("threadlocal.attribute_key_map", context_field(5, keys)))};
}

bool run_context(std::string_view input) {
  trace_context record{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&record), sizeof(record)));
  (void)find_context_mapping(input);
  const auto context = parse_published_context(input);
  if (!context) return false;
  const Labels labels = labels_of(record, context->keys, true).value();
  promise(labels.size() == labels.count("request") + labels.count("trace"),
          "no other attribute is kept");
  return labels.contains("request");
}

}  // namespace

const FuzzTarget kContextTarget{"context", context_seeds, run_context};

}  // namespace jvmbpf::test
