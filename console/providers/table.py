"""Every provider. A host that names none is a machine that is always there."""

from console.model.job import Machine
from console.providers import commands, kubernetes
from console.providers.provider import Provider

_ALL: list[type[Provider]] = [
    commands.Commands,
    kubernetes.Kubernetes,
]
PROVIDERS = {provider.key: provider for provider in _ALL}
PROVIDER_KEYS = {name: key for provider in _ALL for name, key in provider.keys.items()}


def provider_of(machine: Machine) -> type[Provider] | None:
    return next((found for key, found in PROVIDERS.items() if key in machine.provider), None)
