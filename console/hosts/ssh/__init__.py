"""SSH, through paramiko or the system's `ssh`, with the user's own settings and keys."""

import sys

# paramiko imports `invoke` if it can, which takes as long as all the rest of it. Only its parser of
# ssh_config has a use for that, and `ssh -G` does that job here. None marks a module as absent.
sys.modules.setdefault("invoke", None)  # type: ignore[arg-type]
