"""Reaches a host, by a local process, paramiko or OpenSSH, and starts the agent there."""
