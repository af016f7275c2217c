"""SSH, through paramiko or the system's `ssh`, with the user's own settings and keys."""
