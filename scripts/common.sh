# shellcheck shell=bash disable=SC2034
# Where the environment lives and how to enter it. Sourced by the other scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

# ROS comes from a sourced install if there is one, and otherwise from wheels.
if [[ -z ${ROBOT_ANNOTATE_ROS:-} ]]; then
  ROBOT_ANNOTATE_ROS=wheels
  [[ -n ${AMENT_PREFIX_PATH:-} && -n ${ROS_DISTRO:-} ]] && ROBOT_ANNOTATE_ROS=sourced
fi
export ROBOT_ANNOTATE_ROS ROS_DISTRO=${ROS_DISTRO:-jazzy}
venv=$root/.venv/$ROS_DISTRO-$ROBOT_ANNOTATE_ROS
workspace=$venv/workspace

say() { echo "robot_annotate: $*" >&2; }
die() { say "$@"; exit 1; }
prepend() { export "$1=$2${!1:+:${!1}}"; }

# Prints the first interpreter, of the versions given, that has its headers.
find_python() {
  local version python
  for version in "$@"; do
    for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python; do
      "$python" -c 'import os, sys, sysconfig
os.stat(sysconfig.get_path("include") + "/Python.h")
print(os.path.realpath(sys.executable))' 2>/dev/null && return
    done
  done
  return 1
}

enter_ros() {
  export VIRTUAL_ENV=$venv
  prepend PATH "$venv/bin"
  if [[ $ROBOT_ANNOTATE_ROS == wheels ]]; then
    prepend AMENT_PREFIX_PATH "$venv"
    prepend CMAKE_PREFIX_PATH "$venv"
    prepend LD_LIBRARY_PATH "$venv/lib"
    # Otherwise the wheels start every Python twice, to set the library path themselves.
    export _ROS_WHEELS_BOOTSTRAP_COMPLETE=1 ROS_VERSION=2 ROS_PYTHON_VERSION=3
  fi
}

enter_workspace() {
  prepend AMENT_PREFIX_PATH "$workspace/install"
  prepend CMAKE_PREFIX_PATH "$workspace/install"
  prepend LD_LIBRARY_PATH "$workspace/install/lib"
  prepend PYTHONPATH "$workspace/install/lib/python"
}

# Nothing started from here may reach a real robot.
keep_dds_local() {
  local checksum
  unset ROS_STATIC_PEERS ROS_DISCOVERY_SERVER
  export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
  [[ $ROS_DISTRO == humble ]] && export ROS_LOCALHOST_ONLY=1
  read -r checksum _ < <(cksum <<<"$root")
  export ROS_DOMAIN_ID=${ROS_DOMAIN_ID:-$((1 + checksum % 100))}
}
