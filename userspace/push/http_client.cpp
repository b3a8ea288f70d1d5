#include "userspace/push/http_client.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>

namespace jvmbpf {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kRequestSeconds = 60;
constexpr std::size_t kLongestResponse = 64 << 10;
constexpr curl_off_t kLongestRetryAfterSeconds = 3600;

// It brings in some thirty libraries, which every other command would pay for at its start.
void* curl_library() {
  static void* const library = ::dlopen("libcurl.so.4", RTLD_NOW);
  return library;
}

#define CURL_CALL(name) reinterpret_cast<decltype(&(name))>(::dlsym(curl_library(), #name))

std::size_t keep_response(char* bytes, std::size_t, std::size_t size, void* body) {
  auto& kept = *static_cast<std::string*>(body);
  kept.append(bytes, std::min(size, kLongestResponse - kept.size()));
  return size;
}

int ask_give_up(void* give_up, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return (*static_cast<std::function<bool()>*>(give_up))() ? 1 : 0;
}

}  // namespace

Result<HttpClient> HttpClient::create(const std::string& url, const std::string& ca_file) {
  if (curl_library() == nullptr) {
    return Error{"uploading needs libcurl.so.4, which can't be loaded"}.with_hint(
        "install the package libcurl4 or libcurl");
  }
  Handle handle{CURL_CALL(curl_easy_init)(), CURL_CALL(curl_easy_cleanup)};
  if (!handle) return Error{"cannot start libcurl"};
  const auto set = CURL_CALL(curl_easy_setopt);
  set(handle.get(), CURLOPT_URL, url.c_str());
  set(handle.get(), CURLOPT_USERAGENT, "jvmbpf");
  set(handle.get(), CURLOPT_NOSIGNAL, 1L);
  set(handle.get(), CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(handle.get(), CURLOPT_TIMEOUT, kRequestSeconds);
  set(handle.get(), CURLOPT_WRITEFUNCTION, keep_response);
  set(handle.get(), CURLOPT_XFERINFOFUNCTION, ask_give_up);
  set(handle.get(), CURLOPT_NOPROGRESS, 0L);
  if (!ca_file.empty()) {
    set(handle.get(), CURLOPT_CAINFO, ca_file.c_str());
    set(handle.get(), CURLOPT_CAPATH, nullptr);
  }
  return HttpClient{std::move(handle)};
}

Result<HttpResponse> HttpClient::post(const std::vector<std::string>& headers,
                                      const std::string& body, std::function<bool()> give_up) {
  curl_slist* list = nullptr;
  for (const std::string& line : headers) list = CURL_CALL(curl_slist_append)(list, line.c_str());
  HttpResponse response;
  const auto set = CURL_CALL(curl_easy_setopt);
  set(handle_.get(), CURLOPT_HTTPHEADER, list);
  set(handle_.get(), CURLOPT_POSTFIELDS, body.data());
  set(handle_.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  set(handle_.get(), CURLOPT_WRITEDATA, &response.body);
  set(handle_.get(), CURLOPT_XFERINFODATA, &give_up);
  const CURLcode code = CURL_CALL(curl_easy_perform)(handle_.get());
  CURL_CALL(curl_slist_free_all)(list);
  // Not CURLOPT_ERRORBUFFER, whose longer text can quote a proxy's password.
  if (code != CURLE_OK) return Error{CURL_CALL(curl_easy_strerror)(code)};

  curl_off_t seconds = 0;  // libcurl turns a date into these too.
  CURL_CALL(curl_easy_getinfo)(handle_.get(), CURLINFO_RETRY_AFTER, &seconds);
  CURL_CALL(curl_easy_getinfo)(handle_.get(), CURLINFO_RESPONSE_CODE, &response.status);
  response.retry_after = std::clamp<curl_off_t>(seconds, 0, kLongestRetryAfterSeconds) * kSecond;
  return response;
}

#undef CURL_CALL

}  // namespace jvmbpf
