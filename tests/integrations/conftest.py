import sys

import pytest

from ranked_tests import RANKS


@pytest.fixture(autouse=True)
def new_accelerate_state():
    """Every Accelerator of a process shares one state, and the next may have other options."""

    def reset():
        if state := sys.modules.get("accelerate.state"):
            state.GradientState._reset_state()
            state.AcceleratorState._reset_state(reset_partial_state=RANKS == 1)

    reset()
    yield
    reset()
