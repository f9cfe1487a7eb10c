"""Runs a command, then prints its peak memory in bytes to standard error.

A child inherits its parent's peak RSS, so the command needs this minimal parent process.
"""

import resource
import subprocess
import sys

exit_code = subprocess.call(sys.argv[1:])
bytes_per_unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * bytes_per_unit, file=sys.stderr)
sys.exit(exit_code)
