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
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          # The last is the default, as in .python-version. The others test the installs.
          python-version: |
            3.10
            3.12
            3.15
            3.14
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: .ci/run

  ros:
    name: ROS 2 ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, lyrical]
    container:
      image: ros:${{ matrix.distro }}-ros-base
      # Fast DDS carries images through shared memory; the tests of a full disk mount one.
      options: --shm-size 1g --privileged
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - name: Install dependencies
        run: |
          apt-get update
          apt-get install --yes python3-venv "ros-$ROS_DISTRO-nav-msgs"
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths . --ignore-src --default-yes
      - name: Install a browser # Ubuntu's own is a snap, which cannot run here
        run: |
          python3 -m venv /opt/playwright
          /opt/playwright/bin/pip install playwright
          PLAYWRIGHT_BROWSERS_PATH=/opt/browsers /opt/playwright/bin/playwright install --with-deps chromium
          ln -s "$(find /opt/browsers -type f -name chrome -print -quit)" /usr/local/bin/chromium
      - name: Build and test
        run: |
          # shellcheck source=/dev/null
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          {
            scripts/test -rfEs
            scripts/test -rfEs test/test_packaging.py -k colcon
          } | tee tests.log
      - name: Check that only the tests that need downloads were skipped
        run: |
          ! grep '^SKIPPED' tests.log | grep -vE 'public recordings|scripts/test-models'
