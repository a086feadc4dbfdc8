"""For the GPU tests, which also run where only the array libraries are installed."""

import pytest

import gpuvoltex as gv


def needs_tables():
    pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")


def extract(*arguments, **options):
    needs_tables()
    return gv.extract(*arguments, **options)
