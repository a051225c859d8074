"""The dbgforge command."""

import signal
import sys

from dbgforge._native import run_command


def main() -> int:
    # Python's own handler would wait until the job has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["dbgforge", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
