include(GNUInstallDirs)

install(TARGETS fedquota)
# kubectl runs these names for `kubectl fedquota` and for its completion.
foreach(name kubectl-fedquota kubectl_complete-fedquota)
  file(CREATE_LINK fedquota ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/${name} TYPE BIN)
endforeach()
install(DIRECTORY manifests/base manifests/chart manifests/crds manifests/examples
  DESTINATION ${CMAKE_INSTALL_DATADIR}/fedquota)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "fedquota" CACHE STRING "The package's Maintainer field")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "An admission webhook and controller that enforces FederatedResourceQuotas,
and the command line to inspect them.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
include(CPack)
