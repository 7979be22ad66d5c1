# fedquota_layer(<folder> <arguments of target_link_libraries>)
#
# Makes the folder a library, fedquota_<its last name>. Its include path holds only a link to that folder, so including
# a layer that it does not link fails to compile.
function(fedquota_layer folder)
  cmake_path(GET folder FILENAME name)
  cmake_path(GET folder PARENT_PATH parent)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${include_root}/${folder} SYMBOLIC)
  add_library(fedquota_${name} STATIC ${sources})
  target_include_directories(fedquota_${name} PUBLIC ${include_root})
  target_link_libraries(fedquota_${name} ${ARGN})
endfunction()
