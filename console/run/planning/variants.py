"""Where a variant is not all that its name suggests, which the summary must say."""

import itertools
from collections.abc import Iterator

from console.base.text import listed
from console.model.job import Job
from console.recipe.model import Recipe
from console.recipe.variants import are_alike, flags_that_override


def with_variant_in_questions(job: Job) -> Job:
    """A checkout's build is its owner's, and the base's. So a variant's `env` must not shape it."""
    env = job.host.variant.env if job.host.builds_in_checkout else {}
    return job._replace(questions=[q._replace(env=env | q.env) for q in job.questions])


def on_variants(recipe: Recipe) -> Iterator[str]:
    in_use = {host.variant.name: host.variant for host in recipe.hosts}
    chosen = [variant for variant in recipe.variants if variant.name in in_use]
    for one, other in itertools.combinations(chosen, 2):
        if are_alike(one, other):
            yield f"The variants {one.name} and {other.name} have the same settings."
    for variant in chosen:
        for flag in flags_that_override(variant, recipe.options):
            yield f"`{flag}` replaced a setting of the variant {variant.name}."
    variables = {name for variant in in_use.values() for name in variant.env}
    for question in recipe.questions:
        if own := [f"`{name}`" for name in question.env if name in variables]:
            yield (
                f"The {question.kind} {question.name} sets {listed(own)} itself, "
                "so there the variants do not differ in that."
            )
    for name in dict.fromkeys(h.name for h in recipe.hosts if h.builds_in_checkout and variables):
        yield f"The checkout on {name} has one build, which does not see a variant's `env`."
