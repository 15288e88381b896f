import os

import pytest
from hypothesis import settings
from toys import random_book, write_recipe

import abccont

# One thread a process, so that tests run side by side and sums come out the same in every process.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    os.environ["ABCCONT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny_dataset(tmp_path_factory):
    """Prepared from `random_book(40)`."""
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "toys.abc").write_text(random_book(40))
    abccont.prepare(folder / "toys.abc", folder / "dataset")
    return folder / "dataset"


def _trained(dataset, steps):
    run = dataset.with_name(f"steps-{steps}")
    abccont.train(dataset, run, config=write_recipe(run.with_suffix(".yaml"), batch_size=8), max_steps=steps)
    return run


@pytest.fixture(scope="session")
def tiny_model(tiny_dataset):
    return _trained(tiny_dataset, 30)


@pytest.fixture(scope="session")
def untrained_model(tiny_dataset):
    return _trained(tiny_dataset, 0)
