import pytest


@pytest.fixture(autouse=True)
def store_outside_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("cubevec.studies.store.user_cache_path", lambda name: tmp_path / "cache")
