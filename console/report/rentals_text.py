"""What the user is told of machines that are held."""

from console.base.text import local_time, utc_time
from console.judge.answer import Json
from console.run.control.returns import shared_with
from console.run.store.rentals import Rental


def not_given_back(rental: Rental) -> str:
    return (
        f"{rental.host.name}: {rental.title} could not be given back, and MAY STILL COST MONEY. "
        f"{rental.problem} `console clean` tries again, with the settings that the run had. "
        f"Once you have ended it yourself, run `console clean --forget {rental.name}`."
    )


def stays_up(rental: Rental) -> str:
    start = f"{rental.host.name}: {rental.title} stays up"
    if not rental.is_needed:
        if others := shared_with(rental):
            return f"{start}, since {others[0].owner} uses it too. It goes back after that."
        return f"{start}. `console clean` gives it back."
    deadline = local_time(rental.deadline)
    return (
        f"{start}, also once its work is done. `console attach {rental.owner}` copies the results "
        f"and gives it back; do that before {deadline}, when `max_time` is over. "
        "`console cancel` and `console clean` stop the work first."
    )


def describe_rental(rental: Rental) -> str:
    problem = f". It could not be given back: {rental.problem}" if rental.problem else ""
    return rental.describe() + problem


def rental_json(rental: Rental) -> Json:
    return {
        "name": rental.name,
        "destination": rental.destination or None,
        "run": rental.owner,
        "since": utc_time(rental.since),
        "error": rental.problem or None,
    }
