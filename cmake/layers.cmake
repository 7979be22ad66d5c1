# fedquota_layer(<folder> <arguments of target_link_libraries>)
#
# Makes the folder a library, fedquota_<folder>. Its include path holds only a link to that folder, so including a
# layer that it does not link fails to compile.
function(fedquota_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set(include_root ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${include_root}/${folder} SYMBOLIC)
  add_library(fedquota_${folder} STATIC ${sources})
  target_include_directories(fedquota_${folder} PUBLIC ${include_root})
  target_link_libraries(fedquota_${folder} ${ARGN})
endfunction()
