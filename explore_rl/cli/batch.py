"""Runs a JSON list of commands in one process, which saves importing torch for each. The first to fail ends it."""

import json
import sys

from explore_rl.cli import main

if __name__ == "__main__":
    for command in json.loads(sys.argv[1]):
        try:
            main(command)
        except SystemExit as end:
            if end.code:
                raise
