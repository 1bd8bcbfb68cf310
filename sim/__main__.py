"""`python -m sim`: write simulated bags."""

from __future__ import annotations

import argparse
from pathlib import Path

from sim.drivers import ROBOTS
from sim.episode import Options, write_episode
from sim.habits import COMMANDS, EFFECTORS, HABITS, UnsuitableChoiceError
from sim.sample import write_sample
from sim.scenarios import SCENARIOS


def seed_range(text: str) -> range:
    """`7`, or `0-119` with both ends included."""
    first, _, last = text.partition("-")
    seeds = range(int(first), int(last or first) + 1)
    if not seeds:
        raise ValueError(text)
    return seeds


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(prog="python -m sim", description="Write simulated bags.")
    verbs = parser.add_subparsers(dest="verb", required=True)
    episodes = verbs.add_parser("episodes", help="write OUTPUT/SEED/ for each seed")
    episodes.add_argument("output", type=Path)
    episodes.add_argument("--seeds", type=seed_range, default="0", metavar="A[-B]")
    episodes.add_argument("--scenario", choices=SCENARIOS, help="default: by seed")
    episodes.add_argument("--robot", choices=ROBOTS, help="publish as this robot's driver does")
    episodes.add_argument("--plain", action="store_true", help="draw no habit, effector or command")
    episodes.add_argument("--effector", choices=EFFECTORS)
    episodes.add_argument("--command", choices=COMMANDS["jaws"], help="how it is published")
    habit = {"choices": HABITS, "nargs": "+", "default": [], "metavar": "HABIT"}
    episodes.add_argument("--with", dest="asked", help=", ".join(HABITS), **habit)
    episodes.add_argument("--without", dest="forbidden", help="the same names", **habit)
    episodes.add_argument("--two-arms", action="store_true")
    episodes.add_argument("--tactile", action="store_true", help="add taxels on /tactile")
    episodes.add_argument("--cameras", action="store_true", help="render, with per-frame truth")
    verbs.add_parser("sample", help="write the shipped sample").add_argument("output", type=Path)
    args = parser.parse_args()

    if args.verb == "sample":
        if args.output.exists():
            parser.exit(1, f"{args.output} exists already\n")
        write_sample(args.output)
        return
    options = Options(
        scenario=args.scenario,
        robot=args.robot,
        two_arms=args.two_arms,
        tactile=args.tactile,
        cameras=args.cameras,
        effector=args.effector,
        command=args.command,
        varied=not args.plain,
        habits=dict.fromkeys(args.asked, True) | dict.fromkeys(args.forbidden, False),
    )
    for seed in args.seeds:
        folder = args.output / str(seed)
        if folder.exists():
            parser.exit(1, f"{folder} exists already\n")
        try:
            truth = write_episode(folder, seed, options)
        except UnsuitableChoiceError as error:
            parser.exit(1, f"seed {seed}: {error}\n")
        print(f"{folder}: {truth['scenario']}, {len(truth['events'])} events")


if __name__ == "__main__":
    main()
