import pytest

pytest.register_assert_rewrite("tests.runtime.differential")


@pytest.fixture(scope="session")
def differential(make_env, catalog, tmp_path_factory):
    from tests.runtime.differential import Differential

    return Differential(make_env, catalog, tmp_path_factory)
