cmake_minimum_required(VERSION 3.20)
project(robot_annotate)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces}
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)

# CMake refuses to export include folders inside this tree, where .venv/ keeps numpy and maybe Python.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
if(TARGET ${bindings})
  get_property(includes TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  list(FILTER includes EXCLUDE REGEX "/numpy/|/include/python3")
  set_property(TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${includes})
endif()

# rosidl has already declared a Python package of this name, and ament allows only one, so the
# sources are laid over it. Its empty __init__.py goes first, or CMake may think it up to date.
set(package_dir "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}")
if(NOT AMENT_CMAKE_SYMLINK_INSTALL)
  install(CODE "file(REMOVE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${package_dir}/__init__.py\")")
endif()
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${package_dir}"
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)
install(DIRECTORY msg srv config DESTINATION "${package_dir}/share")
install(DIRECTORY launch config sample DESTINATION share/${PROJECT_NAME} OPTIONAL
  PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE)

# Executables name the Python that built them, so they work without its environment activated.
function(install_entry_point name module function destination)
  configure_file(cmake/entry_point.in entry_points/${name} @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/entry_points/${name}" DESTINATION ${destination})
endfunction()

install_entry_point(robot-annotate robot_annotate.cli main bin)
foreach(node suite annotator recorder player joystick)
  install_entry_point(${node} robot_annotate.nodes.main ${node} lib/${PROJECT_NAME})
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
