"""A project with a benchmark that prints numbers from the code, and so needs no clock."""

from tests.support.project import MEMO

BENCH = """
    import time, lib, memo
    number = memo.count("runs")
    while number == 5 and (memo.HOME / "hold").exists():
        time.sleep(0.02)
    for case, cost in lib.COST.items():
        print(f"{case}: {cost * (1 + number % 3 / 1000)} us")
    """
PATTERN = r"(?P<case>\S+): (?P<value>[\d.]+) (?P<unit>us)"


def measure(keys=f"pattern = '{PATTERN}'", command="$CONSOLE_PYTHON benchmarks/run.py"):
    return f"[[measure]]\nname = 'ops'\ncommand = '{command}'\nruns = 4\n{keys}\n"


def costs(**cases):
    return {"lib.py": f"COST = {cases}\n"}


def with_benchmark(project, fix=None, base=None):
    files = costs(small=10, large=100) | {"benchmarks/run.py": BENCH, "memo.py": MEMO}
    project.commit(files | (base or {}))
    project.branch("fix", fix or costs(small=10, large=50))
    return project
