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

# Runs uv, which gets an environment of its own on first use.
uv() {
  if [[ ! -x $root/.venv/uv/bin/uv ]]; then
    # From outside the checkout, where pyenv would insist on the version in .python-version.
    (cd / && python3 -m venv "$root/.venv/uv") &&
      "$root/.venv/uv/bin/pip" install --quiet uv >&2 || return
  fi
  "$root/.venv/uv/bin/uv" "$@"
}

# from_conda_forge PROGRAM PACKAGE=VERSION: installs it under .venv/ and prints the program's path.
from_conda_forge() {
  local prefix=$root/.venv/${2/=/-}
  [[ -x $prefix/bin/$1 ]] ||
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$2" >&2 || return
  echo "$prefix/bin/$1"
}

# Prints the path of a Python of the given version, such as 3.14, that has its headers.
# If the machine has none, one is installed: from conda-forge if micromamba is here, or else by uv.
provide_python() {
  local python
  for python in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python; do
    "$python" -c 'import os, sys, sysconfig
os.stat(sysconfig.get_path("include") + "/Python.h")
print(os.path.realpath(sys.executable))' 2>/dev/null && return
  done
  if command -v micromamba >/dev/null; then
    from_conda_forge python "python=$1"
  else
    uv python install --no-bin "$1" >&2 && uv python find --managed-python --system "$1"
  fi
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
