import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SCANVAR_REAL_DATA"):
        pytest.skip("SCANVAR_REAL_DATA does not name a folder of real files")
    return Path(os.environ["SCANVAR_REAL_DATA"]).resolve()
