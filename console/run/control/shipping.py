"""Sends a host the trees and the wheels that it lacks."""

from collections.abc import Callable, Iterator

from console.hosts.agent_client import AgentClient
from console.model.job import Job
from console.protocol.calls import JobStatus
from console.trees import packs
from console.trees.repository import Repository, Source


def ship(
    agent: AgentClient,
    source: Source,
    job: Job,
    status: JobStatus,
    progress: Callable[[int], None] = lambda _: None,
) -> None:
    """`progress` is told the bytes so far."""
    if job.has_packages and not status.has_wheels:
        from console.hosts.wheels import packed_wheels  # slow to import, and seldom needed

        agent.ship_wheels(packed_wheels())
    if not status.lacking_commits:
        return
    git = Repository(source)

    def chunks() -> Iterator[bytes]:
        total = 0
        for chunk in packs.pack(git, status.lacking_commits, receiver_has=status.recent_commits):
            total += len(chunk)
            progress(total)
            yield chunk

    agent.ship(job, packs.parents_of(git, status.lacking_commits), chunks())
