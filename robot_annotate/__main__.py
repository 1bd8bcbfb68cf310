"""`python -m robot_annotate` is `robot-annotate`."""

from robot_annotate.cli import main

main()
