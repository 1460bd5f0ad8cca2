import gc
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import fewstep as fs

gc.set_threshold(50_000)  # As the command does: compiling makes many objects and little garbage.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores Ctrl-C.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real inflow records, which lies beside the checkout when it is there."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real inflow records are not beside this checkout")
    return folder


@pytest.fixture
def interpreted():
    """Tiny cases run as plain Python, which is quicker than compiling them."""
    with fs.interpreted():
        yield
