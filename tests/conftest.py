import pytest


@pytest.fixture(autouse=True)
def store_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("cubevec.runner.store.user_cache_path", lambda name: tmp_path / "cache")
