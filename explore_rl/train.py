"""`accelerate launch -m explore_rl.train RECIPE [key=value ...]`"""

import sys

from explore_rl.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
