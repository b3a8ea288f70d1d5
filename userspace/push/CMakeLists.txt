jvmbpf_library(push report Threads::Threads ${CMAKE_DL_LIBS})

# Only its header: the library is loaded when something is to be sent.
find_path(CURL_HEADERS curl/curl.h REQUIRED)
target_include_directories(push SYSTEM PRIVATE ${CURL_HEADERS})
