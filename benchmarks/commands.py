"""Commands and library calls, in a small store and a large one."""

import statistics
import subprocess
import sys
from collections import defaultdict
from functools import partial

from fleet_memory import FleetMemory
from harness import milliseconds

ROUNDS = 15


def _actions(fleet, turn):
    library = FleetMemory(fleet.store, fleet.env)
    text = ("--description=A note", f"--body=Number {turn}.")
    return {
        "`show`": partial(fleet.run, "show", "m7"),
        "`save`": partial(fleet.run, "save", f"new{turn}", *text),
        "`status`": partial(fleet.run, "status"),
        "The library's `read`": partial(library.read, "m7", project=fleet.project),
        "The library's `save`": partial(
            library.save, f"lib{turn}", "d", "b", project=fleet.project
        ),
        "The library's `status`": library.status,
    }


def times(small, large):
    """In turns, and with each store's worker idle."""
    taken = defaultdict(lambda: defaultdict(list))
    bare = partial(subprocess.run, [sys.executable, "-c", "pass"], env=small.env, check=True)
    for turn in range(ROUNDS):
        taken["python"]["small"].append(milliseconds(bare))
        taken["list"]["small"].append(milliseconds(partial(small.run, "list")))
        for size, fleet in (("small", small), ("large", large)):
            for name, action in _actions(fleet, turn).items():
                taken[name][size].append(milliseconds(action))
    return {
        name: {size: statistics.median(each) for size, each in sizes.items()}
        for name, sizes in taken.items()
    }
