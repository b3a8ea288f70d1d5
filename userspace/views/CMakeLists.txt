jvmbpf_library(views findings formats nlohmann_json::nlohmann_json)
target_link_libraries(views PRIVATE PkgConfig::minizip PkgConfig::ncursesw)

find_program(ESBUILD esbuild REQUIRED)
file(GLOB viewer_sources CONFIGURE_DEPENDS web/*.ts web/*.css)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/bundle)
add_custom_command(
  OUTPUT ${bundle}/main.js ${bundle}/style.css
  COMMAND ${ESBUILD} web/main.ts web/style.css --bundle --minify --target=es2022
          --log-level=warning --outdir=${bundle}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${viewer_sources})
jvmbpf_embed(views viewer_script ${bundle}/main.js)
jvmbpf_embed(views viewer_style ${bundle}/style.css)
