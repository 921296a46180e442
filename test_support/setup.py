"""An in-process client of the set-up API."""

from contextlib import closing, contextmanager
from urllib.parse import quote

from headcount.service.api.setup import SetupContext
from headcount.service.config.store import ConfigStore
from headcount.service.runtime import ServiceRuntime
from headcount.service.setup.site_editor import SiteEditor
from test_support.predictors import make_fake_predictor
from test_support.service import InProcessClient, wait_until

UNUSABLE_DISCOVERY_ADDRESS = ("127.0.0.1", 0)


class SetupClient(InProcessClient):
    """Sends the change token with every request."""

    def __init__(self, store, runtime):
        super().__init__(runtime)
        self.site_path = store.path
        self.app.state.setup = SetupContext(SiteEditor(store, runtime), UNUSABLE_DISCOVERY_ADDRESS)
        self.headers.update(self.write_headers)

    def describe_room(self, name):
        rooms = self.get("/api/setup").raise_for_status().json()["rooms"]
        return next(room for room in rooms if room["name"] == name)

    def add_room(self, name, *cameras, settings=None):
        form = {"name": name, "cameras": cameras, "settings": settings or {}}
        return self.post("/api/setup/rooms", json=form)

    def update_room(self, room, name=None, settings=None, cameras=None):
        """Submit changes to `room`, a result of `describe_room`."""
        form = {
            "name": name or room["name"],
            "settings": settings or {},
            "cameras": cameras
            or [{"id": camera["id"], "name": camera["name"]} for camera in room["cameras"]],
        }
        return self.put(format_room_path(room), json=form, headers={"If-Match": room["version"]})

    def remove_room(self, room):
        return self.delete(format_room_path(room), headers={"If-Match": room["version"]})

    def start_preview(self, camera, room_name=None):
        response = self.post("/api/setup/previews", json=camera, params={"room": room_name})
        return response.raise_for_status().json()

    def wait_for_preview(self, preview):
        def get_started_state():
            state = self.get(f"/api/setup/previews/{preview['id']}").json()
            return not state["is_starting"] and state

        return wait_until(get_started_state)


def format_room_path(room):
    return f"/api/setup/rooms/{quote(room['name'], safe='')}"


@contextmanager
def open_setup_client(directory, site_toml=None):
    """The rooms' cameras are not started. Without `site_toml`, there is no site file yet."""
    if site_toml is not None:
        (directory / "site.toml").write_text(site_toml, "utf-8")
    store = ConfigStore(directory / "site.toml", create_if_missing=True)
    runtime = ServiceRuntime(store.site, make_fake_predictor(), directory / "site-data", 1)
    with closing(runtime.database):
        yield SetupClient(store, runtime)
