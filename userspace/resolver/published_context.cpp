#include "userspace/resolver/published_context.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "userspace/profile/request_span.h"

namespace jvmbpf {
namespace {

struct ContextHeader {
  char signature[8];
  std::uint32_t version;
  std::uint32_t payload_size;
  std::uint64_t published_at;
  std::uint64_t payload;
};

constexpr std::size_t kLongestContextText = 255, kMostContextKeys = 256;

std::vector<std::string_view> fields_numbered(std::string_view message, std::uint32_t number) {
  std::vector<std::string_view> fields;
  protozero::pbf_reader reader{message.data(), message.size()};
  while (reader.next(number, protozero::pbf_wire_type::length_delimited)) {
    const auto bytes = reader.get_view();
    fields.emplace_back(bytes.data(), bytes.size());
  }
  return fields;
}

std::string_view field_numbered(std::string_view message, std::uint32_t number) {
  const auto fields = fields_numbered(message, number);
  return fields.empty() ? std::string_view{} : fields.back();
}

// The AnyValue of the KeyValue with that key.
std::string_view attribute(const std::vector<std::string_view>& attributes, std::string_view key) {
  const auto found = std::ranges::find(
      attributes, key, [](std::string_view each) { return field_numbered(each, 1); });
  return found == attributes.end() ? std::string_view{} : field_numbered(*found, 2);
}

std::string string_in(std::string_view any_value) {
  return std::string{field_numbered(any_value, 1).substr(0, kLongestContextText)};
}

}  // namespace

std::optional<std::uint64_t> find_context_mapping(std::string_view maps) {
  static const RE2 kLine{
      R"(^([0-9a-f]+)-(?:\S+ +){5}(?:\[anon(?:_shmem)?:OTEL_CTX\]|/memfd:OTEL_CTX))", RE2::Latin1};
  for (std::size_t at = maps.find("OTEL_CTX"); at != std::string_view::npos;
       at = maps.find("OTEL_CTX", maps.find('\n', at))) {
    const std::size_t start = maps.rfind('\n', at) + 1;
    const std::string_view line = maps.substr(start, maps.find('\n', at) - start);
    if (std::uint64_t address = 0;
        RE2::PartialMatch({line.data(), line.size()}, kLine, RE2::Hex(&address)))
      return address;
  }
  return std::nullopt;
}

std::optional<PublishedContext> parse_published_context(std::string_view payload) {
  constexpr std::uint32_t kArrayValue = 5;
  try {
    const auto extra = fields_numbered(payload, 2);
    const std::string schema = string_in(attribute(extra, "threadlocal.schema_version"));
    PublishedContext context{
        .service =
            string_in(attribute(fields_numbered(field_numbered(payload, 1), 1), "service.name")),
        .has_thread_contexts = schema == "tls_v1" || schema == "tlsdesc_v1_dev"};
    for (const std::string_view key : fields_numbered(
             field_numbered(attribute(extra, "threadlocal.attribute_key_map"), kArrayValue), 1)) {
      if (context.keys.size() < kMostContextKeys) context.keys.push_back(string_in(key));
    }
    return context;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

std::optional<PublishedContext> read_published_context(const Memory& memory, std::uint64_t header,
                                                       std::uint64_t known_at) {
  constexpr std::uint32_t kVersion = 2, kLargestPayload = 64 << 10;
  const auto before = memory.get<ContextHeader>(header);
  if (!before || std::string_view{before->signature, sizeof(before->signature)} != "OTEL_CTX" ||
      before->version != kVersion || before->published_at == 0 ||
      before->published_at == known_at || before->payload_size > kLargestPayload) {
    return std::nullopt;
  }
  std::string payload(before->payload_size, '\0');
  if (!memory.read(VirtAddr{before->payload}, payload.data(), payload.size())) return std::nullopt;
  if (memory.get<ContextHeader>(header).value_or(ContextHeader{}).published_at !=
      before->published_at)
    return std::nullopt;
  PublishedContext context = parse_published_context(payload).value_or(PublishedContext{});
  context.published_at = before->published_at;
  return context;
}

std::optional<Labels> labels_of(const trace_context& context, const std::vector<std::string>& keys,
                                bool are_final) {
  // Any other attribute may be a secret, such as a URL or a header.
  std::string route, method;
  std::string_view rest{reinterpret_cast<const char*>(context.attributes),
                        std::min<std::size_t>(context.attributes_size, sizeof(context.attributes))};
  while (rest.size() >= 2) {
    const auto key = static_cast<std::uint8_t>(rest[0]), size = static_cast<std::uint8_t>(rest[1]);
    if (rest.size() < 2U + size) break;
    if (key >= keys.size() && !are_final) return std::nullopt;
    const std::string_view name = key < keys.size() ? keys[key] : std::string_view{};
    if (name == "http.route" || name == "http_route") route = rest.substr(2, size);
    if (name == "http.request.method" || name == "http_method") method = rest.substr(2, size);
    rest.remove_prefix(2U + size);
  }
  Labels labels;
  if (!route.empty()) labels[kLabelRequest] = method.empty() ? route : method + " " + route;
  if (std::ranges::count(context.trace_id, 0) != sizeof(context.trace_id)) {
    labels[kLabelTrace] = fmt::format("{:02x}", fmt::join(context.trace_id, ""));
  }
  return labels;
}

}  // namespace jvmbpf
