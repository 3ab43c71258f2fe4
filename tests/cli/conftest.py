import pytest

from tests.cli.common import fit, two_blobs


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("base"), two_blobs())
