import csv
import io
import logging
import socket

import pytest
from bacpypes3.apdu import ErrorRejectAbortNack, ReadRangeRequest, SubscribeCOVRequest
from bacpypes3.primitivedata import ObjectIdentifier

from test_support.bacnet import read_property, receive_notification, run_controller
from test_support.cameras import find_free_port
from test_support.service import run_service, run_service_in_process, set_camera_frame, wait_until

SITE_TEMPLATE = """
every = 0.5
[bacnet]
address = "127.0.0.1:{port}"
device = 1234
{bacnet_settings}
[[rooms]]
name = "Café"
number = 7
area_m2 = 30
use = "conference"
cameras = [{{ source = "a.bmp" }}]
"""
DEVICE_ID = "device,1234"
PEOPLE_ID = ObjectIdentifier("analog-input,7")
ROOM_OBJECT_IDS = ["analog-input,7", "binary-input,7", "analog-value,7"]
BROADCAST_WHO_IS_BYTES = bytes.fromhex("810b 0008 0100 1008")
I_AM_BYTES = bytes.fromhex("1000 c4020004d2")  # of device 1234


def run_bacnet_service(directory, port, bacnet_settings="", run=run_service_in_process):
    set_camera_frame(directory, "a", 2)
    return run(directory, SITE_TEMPLATE.format(port=port, bacnet_settings=bacnet_settings))


def get_problems(service):
    return " ".join(service.get("/healthz").json()["problems"])


def wait_until_serving(service):
    wait_until(lambda: service.get("/api/rooms").json()[0]["occupancy"] == 2)
    wait_until(lambda: not get_problems(service))


def read_room_objects(port, property_name):
    return [read_property(port, object_id, property_name) for object_id in ROOM_OBJECT_IDS]


@pytest.fixture(scope="module")
def port():
    """The port of `service`."""
    return find_free_port()


@pytest.fixture(scope="module")
def service(tmp_path_factory, port):
    with run_bacnet_service(tmp_path_factory.mktemp("bacnet"), port) as client:
        wait_until_serving(client)
        yield client


@pytest.mark.usefixtures("service")
class TestRunningDevice:
    def test_who_is_gets_an_i_am(self, port):
        (i_am,) = run_controller(lambda client, address: client.who_is(1234, 1234, address), port)
        assert i_am.iAmDeviceIdentifier[1] == 1234

    def test_objects_have_the_room_state(self, port):
        wait_until(lambda: read_room_objects(port, "present-value") == [2, 1, 14])

    def test_objects_are_named_after_the_room(self, port):
        expected_names = ["Café people", "Café occupied", "Café outdoor air"]
        assert read_room_objects(port, "object-name") == expected_names

    def test_points_list_names_the_objects(self, service):
        csv_text = service.get("/api/bacnet/points.csv").content.decode("utf-8-sig")
        rows = csv.DictReader(io.StringIO(csv_text))
        assert [f"{row['object_type']},{row['instance']}" for row in rows] == ROOM_OBJECT_IDS

    def test_write_is_denied(self, port):
        async def write_value(controller, address):
            with pytest.raises(ErrorRejectAbortNack, match="write-access-denied"):
                await controller.write_property(address, PEOPLE_ID, "present-value", 0)

        run_controller(write_value, port)

    def test_device_reports_the_types_of_its_objects(self, port):
        object_ids = read_property(port, DEVICE_ID, "object-list")
        type_bits = read_property(port, DEVICE_ID, "protocol-object-types-supported")
        reported_types = {index for index, bit in enumerate(type_bits) if bit}
        assert reported_types == {object_type for object_type, _ in object_ids} == {0, 2, 3, 8, 56}

    def test_device_reports_the_services_that_it_executes(self, port):
        assert set(
            str(read_property(port, DEVICE_ID, "protocol-services-supported")).split(";")
        ) == {
            *("read-property", "read-property-multiple", "write-property", "subscribe-cov"),
            *("who-is", "i-am", "who-has", "i-have"),
        }

    def test_unsupported_service_is_rejected(self, port):
        async def read_range(controller, address):
            request = ReadRangeRequest(
                objectIdentifier=DEVICE_ID, propertyIdentifier="object-list", destination=address
            )
            with pytest.raises(ErrorRejectAbortNack, match="unrecognized-service"):
                await controller.request(request)

        run_controller(read_range, port)

    @pytest.mark.parametrize("object_id", [DEVICE_ID, "network-port,1", *ROOM_OBJECT_IDS])
    def test_all_properties_can_be_read_at_once(self, port, object_id):
        def read_all(controller, address):
            return controller.read_property_multiple(
                address, [ObjectIdentifier(object_id), ["all"]]
            )

        values = {str(name): value for _, name, _, value in run_controller(read_all, port)}
        assert str(values["object-identifier"]) == object_id

    def test_subscription_without_lifetime_is_indefinite(self, port):
        async def send_subscribe_request(controller, address, is_confirmed):
            request = SubscribeCOVRequest(
                subscriberProcessIdentifier=5,
                monitoredObjectIdentifier=PEOPLE_ID,
                issueConfirmedNotifications=is_confirmed,
                destination=address,
            )
            await controller.request(request)
            subscriptions = await controller.read_property(
                address, DEVICE_ID, "active-cov-subscriptions"
            )
            return [subscription.timeRemaining for subscription in subscriptions]

        async def subscribe_renew_and_cancel(controller, address):
            return [
                await send_subscribe_request(controller, address, is_confirmed)
                for is_confirmed in (False, False, None)
            ]

        assert run_controller(subscribe_renew_and_cancel, port) == [[0], [0], []]


def test_subscriber_gets_a_full_room_and_the_fault_flag_while_unknown(tmp_path):
    port = find_free_port()

    async def follow_changes(controller, address):
        async with controller.change_of_value(address, PEOPLE_ID, lifetime=120) as subscription:
            while await receive_notification(subscription) != (2, 0):
                pass  # the device polls the room, so it may lag the HTTP API
            set_camera_frame(tmp_path, "a", None)
            assert await receive_notification(subscription) == (15, 1)
            assert [
                await controller.read_property(address, object_id, "present-value")
                for object_id in ROOM_OBJECT_IDS
            ] == [15, 1, 46.5]
            reliability = await controller.read_property(address, PEOPLE_ID, "reliability")
            assert str(reliability) == "communication-failure"
            set_camera_frame(tmp_path, "a", 2)
            assert await receive_notification(subscription) == (2, 0)
            service.process.terminate()
            assert await receive_notification(subscription) == (15, 1)

    with run_bacnet_service(tmp_path, port, run=run_service) as service:
        wait_until_serving(service)
        run_controller(follow_changes, port)
        service.process.wait()


def test_second_service_reports_a_port_conflict_and_recovers(tmp_path, tmp_path_factory, caplog):
    caplog.set_level(logging.INFO, "headcount")
    port = find_free_port()
    with run_bacnet_service(tmp_path_factory.mktemp("first"), port, 'name = "First"') as first:
        wait_until_serving(first)
        with run_bacnet_service(tmp_path, port, 'name = "Second"') as second:
            wait_until(lambda: "in use" in get_problems(second))
            # SO_REUSEPORT selects a socket by the client's port, which differs for each read.
            assert {read_property(port, DEVICE_ID, "object-name") for _ in range(8)} == {"First"}
            first.runtime.stop_event.set()
            wait_until_serving(second)
            assert read_property(port, DEVICE_ID, "object-name") == "Second"
    assert "bacnet: recovered" in caplog.messages


def test_device_with_a_subnet_answers_a_broadcast_who_is(tmp_path):
    port = find_free_port()
    set_camera_frame(tmp_path, "a", 2)
    site_toml = SITE_TEMPLATE.format(port=port, bacnet_settings="").replace(".1:", ".1/8:")
    with (
        run_service_in_process(tmp_path, site_toml) as service,
        socket.socket(type=socket.SOCK_DGRAM) as client_socket,
    ):
        wait_until_serving(service)
        client_socket.settimeout(60)
        client_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        client_socket.sendto(BROADCAST_WHO_IS_BYTES, ("127.255.255.255", port))
        assert I_AM_BYTES in client_socket.recv(999)


def test_database_revision_changes_only_with_the_objects(tmp_path, service, port):
    def read_revision(bacnet_settings):
        other_port = find_free_port()
        with run_bacnet_service(tmp_path, other_port, bacnet_settings) as other_service:
            wait_until_serving(other_service)
            return read_property(other_port, DEVICE_ID, "database-revision")

    revision = read_property(port, DEVICE_ID, "database-revision")
    assert read_revision("") == revision
    assert read_revision('[[rooms]]\nname = "Annex"\ncameras = [{ source = "a.bmp" }]') != revision


def test_device_registers_with_a_bbmd_and_announces_itself(tmp_path):
    """The BBMD's side is written out in the bytes of Annex J."""
    register_foreign_device = bytes.fromhex("8105 0006 001e")
    successful_result = bytes.fromhex("8100 0006 0000")
    distribute_broadcast_function = 9
    with socket.socket(type=socket.SOCK_DGRAM) as bbmd_socket:
        bbmd_socket.bind(("127.0.0.1", 0))
        bbmd_socket.settimeout(60)
        bacnet_settings = f'bbmd = "127.0.0.1:{bbmd_socket.getsockname()[1]}"'
        with run_bacnet_service(tmp_path, find_free_port(), bacnet_settings) as service:
            request, device_address = bbmd_socket.recvfrom(999)
            assert request == register_foreign_device
            wait_until(lambda: "not registered" in get_problems(service))
            bbmd_socket.sendto(successful_result, device_address)
            while I_AM_BYTES not in (packet := bbmd_socket.recv(999)):
                pass
            assert packet[1] == distribute_broadcast_function
            wait_until(lambda: service.get("/healthz").json()["status"] == "ok")
