import os


def test_default_precision():
    assert os.environ.get("PADLIB_PRECISION", "highest") == "highest"


def test_server_starts(request):
    # Stands for a flake. It fails only in the whole sweep with the new test, and never in a
    # recheck, so the example always reads the same.
    assert len(request.session.items) < 4, "the port was still in use"


def test_nightly_compiler():
    raise RuntimeError("the nightly compiler is broken")
