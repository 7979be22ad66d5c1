add_compile_options(-Wall -Wextra -Werror)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=gold HAVE_GOLD)
if(HAVE_GOLD AND NOT FEDQUOTA_SANITIZE)
  add_link_options(-fuse-ld=gold)
endif()

if(FEDQUOTA_SANITIZE)
  add_compile_options(-fsanitize=${FEDQUOTA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(FEDQUOTA_SANITIZED)
  add_link_options(-fsanitize=${FEDQUOTA_SANITIZE})
endif()
