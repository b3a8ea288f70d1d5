#pragma once

// The kernel side's HTTP parser, on strings.

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "bpf/http/parser.h"

static inline int http_read(void* out, __u32 size, __u64 address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel side has only numbers.
  std::memcpy(out, reinterpret_cast<const void*>(address), size);
  return 0;
}

namespace jvmbpf::test {

struct ParsedStream {
  // "GET /a", with "..." if it is cut and its trace after an "@"; a reply's status; or "lost".
  std::vector<std::string> messages;
  std::string sent;  // All bytes of the heads, as they would leave the kernel.
  std::size_t steps = 0;
};

inline ParsedStream parse_http(const std::vector<std::string_view>& pieces, bool is_reply = false,
                               bool answers_head = false) {
  ParsedStream parsed;
  http_parser parser{.is_reply = is_reply, .answers_head = answers_head};
  const http_head& head = parser.draft.head;
  for (const std::string_view piece : pieces) {
    parser.address = reinterpret_cast<__u64>(piece.data());
    for (parser.size = piece.size(); parser.size > 0; ++parsed.steps) {
      const int step = http_step(&parser);
      if (step == HTTP_STEP_LOST) {
        parsed.messages.emplace_back("lost");
        return parsed;
      }
      if (step == HTTP_STEP_REPLY) parsed.messages.push_back(std::to_string(parser.stream.status));
      if (step != HTTP_STEP_REQUEST) continue;
      parsed.sent.append(head.name, sizeof(head.name)).append(head.trace, sizeof(head.trace));
      std::string& message = parsed.messages.emplace_back(head.name, head.name_size);
      if (head.name_is_cut != 0) message += "...";
      if (head.has_trace != 0) message += "@" + std::string{head.trace, sizeof(head.trace)};
    }
  }
  return parsed;
}

inline std::vector<std::string_view> pieces_of(std::string_view text, std::size_t size) {
  std::vector<std::string_view> pieces;
  for (std::size_t at = 0; at < text.size(); at += size) pieces.push_back(text.substr(at, size));
  return pieces;
}

}  // namespace jvmbpf::test
