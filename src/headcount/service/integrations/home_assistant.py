"""MQTT topics and payloads for the rooms, including Home Assistant's discovery messages."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict

from headcount import __version__
from headcount.service.config.schema import MqttConfig
from headcount.service.state_types import RoomState, ZoneDetails

# A broker that crashes together with the service sends no will, so states must also expire.
REPUBLISH_SECONDS = 20
_EXPIRY_SECONDS = 3 * REPUBLISH_SECONDS

_STATE_FIELDS = (
    *("name", "occupancy", "occupied", "zones", "outdoor_air_l_s", "problem", "warning"),
    *("capacity", "full", "lines", "zone_details", "doors"),
)

# Discovery settings by entity ID. Home Assistant reads the text `None` as unknown.
_PEOPLE_SENSOR = {"state_class": "measurement", "unit_of_measurement": "people"}
_ROOM_ENTITIES = {
    "people": {"name": "People", "value_template": "{{ value_json.occupancy }}", **_PEOPLE_SENSOR},
    "occupied": {
        "device_class": "occupancy",
        "value_template": (
            "{{ None if value_json.occupied is none else 'ON' if value_json.occupied else 'OFF' }}"
        ),
    },
    "problem": {
        "name": "Camera",
        "device_class": "problem",
        "entity_category": "diagnostic",
        # `get`, because a state retained by version 0.1.0 has no `starting`.
        "value_template": (
            "{{ None if value_json.get('starting') else 'ON' if value_json.problem else 'OFF' }}"
        ),
    },
}
_AIRFLOW_ENTITY = {
    "name": "Outdoor air demand",
    "value_template": "{{ value_json.outdoor_air_l_s }}",
    "state_class": "measurement",
    "unit_of_measurement": "L/s",
}
_TOTAL_SENSOR = {"state_class": "total_increasing", "unit_of_measurement": "people"}
_DURATION_SENSOR = {
    "device_class": "duration",
    "state_class": "measurement",
    "unit_of_measurement": "s",
}
_DURATION_NAMES = {
    "longest_stay_s": "longest stay",
    "median_stay_s": "median stay",
    "p90_stay_s": "90th percentile stay",
}
_BINARY_ENTITY_SUFFIXES = ("occupied", "problem", "full", "counting")


def is_discovery_topic(topic: str) -> bool:
    return topic.endswith("/config")


class TopicLayout:
    """One installation's topics. They contain IDs and hashes, never a room's or zone's name."""

    def __init__(self, config: MqttConfig, installation_name: str) -> None:
        self._base_topic = f"{config.topic_prefix}/{installation_name}"
        self._discovery_prefix = config.discovery_prefix
        self.node_id = f"headcount_{installation_name}"
        self.status_topic = f"{self._base_topic}/status"
        self.birth_topic = f"{config.discovery_prefix}/status"
        # These match every topic that the installation publishes.
        self.topic_filters = [
            self._format_discovery_topic("+", "+"),
            f"{self._base_topic}/+/state",
            f"{self._base_topic}/+/zone/+",
            f"{self._base_topic}/+/zone_details/+",
            f"{self._base_topic}/+/line/+",
            self.status_topic,
        ]

    def build_messages(self, state: RoomState, is_starting: bool) -> Iterator[tuple[str, str]]:
        """Yield a room's (topic, payload) pairs: its discovery messages, then its states."""
        room_topic = f"{self._base_topic}/{state.number}"
        state_topic = f"{room_topic}/state"
        state_fields = {
            field: value for field, value in asdict(state).items() if field in _STATE_FIELDS
        }
        state_payloads = {state_topic: json.dumps(state_fields | {"starting": is_starting})}
        entities = dict(_ROOM_ENTITIES)
        if state.outdoor_air_l_s is not None:
            entities["air"] = _AIRFLOW_ENTITY
        if state.capacity:
            entities["full"] = _build_binary_entity("Full", "full")
        if state.doors:
            entities["imbalance"] = _build_entity(
                "Door imbalance", "doors.imbalance", _PEOPLE_SENSOR
            )
            entities["door_error"] = _build_entity("Door error", "doors.error", _PEOPLE_SENSOR)
        for zone_name, occupancy in state.zones.items():
            zone_id = _hash_name(zone_name)
            zone_topic = f"{room_topic}/zone/{zone_id}"
            zone_entity = {"name": zone_name, "state_topic": zone_topic, **_PEOPLE_SENSOR}
            entities[f"zone_{zone_id}"], state_payloads[zone_topic] = zone_entity, str(occupancy)
            details, topic = state.zone_details[zone_name], f"{room_topic}/zone_details/{zone_id}"
            state_payloads[topic] = json.dumps(asdict(details))
            for suffix, entity in _build_zone_entities(zone_name, details).items():
                entities[f"zone_{zone_id}_{suffix}"] = entity | {"state_topic": topic}
        for line_name, line in state.lines.items():
            line_id = _hash_name(line_name)
            topic = f"{room_topic}/line/{line_id}"
            state_payloads[topic] = json.dumps(line)
            for suffix, entity in _build_line_entities(line_name).items():
                entities[f"line_{line_id}_{suffix}"] = entity | {"state_topic": topic}

        device_id = f"{self.node_id}_{state.number}"
        for entity_id, entity_settings in entities.items():
            platform = "binary_sensor" if entity_id.endswith(_BINARY_ENTITY_SUFFIXES) else "sensor"
            discovery_config = {
                "unique_id": f"{device_id}_{entity_id}",
                "state_topic": state_topic,
                "availability_topic": self.status_topic,
                "expire_after": _EXPIRY_SECONDS,
                "device": {"identifiers": [device_id], "name": state.name},
                "origin": {"name": "headcount", "sw_version": __version__},
                **entity_settings,
            }
            topic = self._format_discovery_topic(platform, f"{state.number}_{entity_id}")
            yield topic, json.dumps(discovery_config)
        yield from state_payloads.items()

    def _format_discovery_topic(self, platform: str, object_id: str) -> str:
        return f"{self._discovery_prefix}/{platform}/{self.node_id}/{object_id}/config"


def _hash_name(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def _build_entity(name: str, field_path: str, settings: dict[str, str]) -> dict[str, str]:
    return {"name": name, "value_template": f"{{{{ value_json.{field_path} }}}}", **settings}


def _build_binary_entity(name: str, field: str) -> dict[str, str]:
    value = f"value_json.get('{field}')"
    template = f"{{{{ None if {value} is none else 'ON' if {value} else 'OFF' }}}}"
    return {"name": name, "value_template": template}


def _build_zone_entities(name: str, details: ZoneDetails) -> dict[str, dict[str, str]]:
    entities = {
        field: _build_entity(f"{name} {label}", field, _DURATION_SENSOR)
        for field, label in _DURATION_NAMES.items()
    }
    entities["stays"] = _build_entity(f"{name} stays", "stays", _TOTAL_SENSOR)
    if details.capacity:
        entities["full"] = _build_binary_entity(f"{name} full", "full")
    return entities


def _build_line_entities(name: str) -> dict[str, dict[str, str]]:
    counting_entity = _build_binary_entity(f"{name} counting", "counting")
    return {
        "in": _build_entity(f"{name} in", "get('in')", _TOTAL_SENSOR),  # a keyword in Jinja
        "out": _build_entity(f"{name} out", "out", _TOTAL_SENSOR),
        "counting": counting_entity | {"device_class": "running", "entity_category": "diagnostic"},
    }
