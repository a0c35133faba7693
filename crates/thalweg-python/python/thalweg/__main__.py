"""The `thalweg` command."""

import signal
import sys

from ._native import run_command


def main() -> None:
    """Run the command with this process's arguments, and exit with its code."""
    # Python's own handler only takes a note, which nothing would read before the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(["thalweg", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
