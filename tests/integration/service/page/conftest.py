import pytest

from test_support.browser import browser, open_page, page
from test_support.page_site import SITE, reload_site, save_zone
from test_support.service import run_service, set_camera_frame

__all__ = ["browser", "open_page", "page"]


@pytest.fixture(scope="package")
def shared_service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    set_camera_frame(directory, "a", 2)
    with run_service(directory, SITE) as client:
        yield client


@pytest.fixture
def service(shared_service):
    """The shared service, with room A, two people and one saved zone, named Saved."""
    set_camera_frame(shared_service.log_path.parent, "a", 2)
    reload_site(shared_service, SITE)
    save_zone(shared_service, "Saved")
    shared_service.wait_for_occupancy("A", 2)
    return shared_service
