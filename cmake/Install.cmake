# The layout of a wheel. MLIR and LLVM are not bundled: they stay where the build found them.

set_target_properties(Linstock _native linstock-opt PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS Linstock _native _runtime LIBRARY DESTINATION linstock)

if(SKBUILD)
  # Installers put scripts in PREFIX/bin, and packages in one of these folders.
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(python_lib $ORIGIN/../lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  set_target_properties(linstock-opt PROPERTIES
    INSTALL_RPATH "${python_lib}/site-packages/linstock;${python_lib}/dist-packages/linstock")
  install(TARGETS linstock-opt RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
