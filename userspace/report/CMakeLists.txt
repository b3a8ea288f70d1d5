jvmbpf_library(report profile nlohmann_json::nlohmann_json)

find_program(ESBUILD esbuild REQUIRED)
file(GLOB viewer_sources CONFIGURE_DEPENDS viewer/*.ts viewer/*.css)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/bundle)
add_custom_command(
  OUTPUT ${bundle}/main.js ${bundle}/style.css
  COMMAND ${ESBUILD} viewer/main.ts viewer/style.css --bundle --minify --target=es2022
          --log-level=warning --outdir=${bundle}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${viewer_sources})
jvmbpf_embed(report viewer_script ${bundle}/main.js)
jvmbpf_embed(report viewer_style ${bundle}/style.css)
