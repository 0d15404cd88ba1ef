import pytest

pytest.register_assert_rewrite("tests.ui.random_use.truth", "tests.ui.random_use.actions", "tests.ui.random_use.user")
