find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(support)  # First, because the suites share its precompiled header.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites ${CMAKE_CURRENT_SOURCE_DIR}/support/CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
