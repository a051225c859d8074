"""Asks Sentry's symbolic for the stack at each hexadecimal RVA of a file, and answers as stacks.c does.

python3 sentry.py FILE [ADDRESSES]      without addresses, it prints the debug id
"""

import sys
from pathlib import Path

from symbolic.debuginfo import Archive

program = next(iter(Archive.open(sys.argv[1]).iter_objects()))
if len(sys.argv) == 2:
    print(program.debug_id)
    sys.exit()
cache = program.make_symcache()
for address in Path(sys.argv[2]).read_text().split():
    frames = cache.lookup(int(address, 16))
    print("".join(f"{frame.symbol}\t{frame.full_path or ''}\t{frame.line}\t" for frame in frames))
