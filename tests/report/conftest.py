import pytest

from pyitree import datasets, rpart


@pytest.fixture(scope="session")
def kyphosis():
    return datasets.load("kyphosis")


@pytest.fixture(scope="session")
def spine(kyphosis):
    return rpart("Kyphosis ~ .", kyphosis, seed=1)


@pytest.fixture(scope="session")
def root_only(kyphosis):
    return rpart("Kyphosis ~ .", kyphosis, minsplit=100, seed=1)


@pytest.fixture(scope="session")
def prices():
    return rpart("Price ~ Type + Country", datasets.load("cu.summary"), maxdepth=2, seed=1)
