// OTLP/HTTP, with binary protobuf.

#include <protozero/pbf_reader.hpp>

#include "userspace/formats/gzip.h"
#include "userspace/formats/otlp.h"
#include "userspace/push/protocol.h"

namespace jvmbpf {
namespace {

Result<RequestBody> encode_otlp_request(const Profile& profile,
                                        std::span<const ServiceSeries> series) {
  const std::string message = encode_otlp(profile, {}, series);
  TRY_VALUE(packed, gzip(message));
  return RequestBody{std::move(packed), message.size()};
}

std::string otlp_complaint(bool success, const std::string& body) try {
  constexpr protozero::pbf_tag_type kPartialSuccess = 1, kRejected = 1, kMessage = 2;
  using enum protozero::pbf_wire_type;
  protozero::pbf_reader response{body};
  // A failure is a google.rpc.Status.
  if (!success) return response.next(kMessage, length_delimited) ? response.get_string() : body;
  if (!response.next(kPartialSuccess, length_delimited)) return "";
  protozero::pbf_reader counts = response.get_message();
  protozero::pbf_reader words = counts;
  if (!counts.next(kRejected, varint) || counts.get_int64() == 0) return "";  // Only advice.
  return "it rejected some profiles. " +
         (words.next(kMessage, length_delimited) ? words.get_string() : "");
} catch (const protozero::exception&) {
  return success ? "" : body;  // Proxies, and Pyroscope, answer in text.
}

}  // namespace

const PushProtocol& otlp_protocol() {
  static const PushProtocol protocol{
      .name = "otlp",
      .path = "/v1development/profiles",
      .headers = {"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
      .instance_ids = InstanceIds::kWith,
      .encode = encode_otlp_request,
      .is_retried = [](long status) { return status == 429 || (status >= 502 && status <= 504); },
      .complaint = otlp_complaint};
  return protocol;
}

}  // namespace jvmbpf
