name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  wheels:
    name: Lint, types and tests with no ROS install
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.10
            3.12
      - run: .ci/run

  ros:
    name: ROS 2 ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size 1g # Fast DDS carries images through shared memory
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - name: Install dependencies
        run: |
          apt-get update
          apt-get install --yes python3-venv "ros-$ROS_DISTRO-nav-msgs"
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths . --ignore-src --default-yes
      - name: Build and test
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          {
            scripts/test -rfEs
            scripts/test -rfEs test/test_packaging.py
          } | tee tests.log
      - name: Check that nothing skipped for want of ROS
        run: |
          ! grep -E '^SKIPPED [^:]*:[0-9:]* .*(ROS|rclpy|ros2|colcon|launch|message_filters|tf2|tf_transformations|_msgs|robot_annotate\.(msg|srv))' tests.log
