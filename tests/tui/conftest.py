import pytest

from tests.support.app import use_app


@pytest.fixture
def use(project):
    project.save_host("local")
    return use_app
