import pytest

import streamlb as sl


@pytest.fixture
def mixture():
    return lambda k, snr: sl.MixtureLaw(k=k, snr=snr)
