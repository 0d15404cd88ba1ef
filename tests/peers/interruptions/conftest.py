import pytest

pytest.register_assert_rewrite(
    *(
        f"tests.peers.interruptions.{name}"
        for name in ("work", "database_work", "model_work", "window_work", "recovery")
    )
)
