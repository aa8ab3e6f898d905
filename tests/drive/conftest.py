import pytest

from tests.support.drive import Drive


@pytest.fixture
def drive(gateway, tenant):
    return Drive(gateway, tenant)
