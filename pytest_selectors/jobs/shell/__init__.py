"""Shell scripts, followed without running them.

The parser makes a tree. The interpreter and its control flow walk it with a ShellState, and hand
each command to the builtins or to programs. The trail then tells the sure calls from the possible.
"""

from pytest_selectors.jobs.shell.options import SHELLS
from pytest_selectors.jobs.shell.script_files import is_script

__all__ = ["SHELLS", "is_script"]
