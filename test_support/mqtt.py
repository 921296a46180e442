"""An MQTT subscriber that evaluates discovery messages as Home Assistant does."""

import json
from contextlib import contextmanager

import jinja2
from paho.mqtt.client import CallbackAPIVersion, Client


def render_entities(payloads):
    """Return each discovered entity's state by name, given the latest payload of each topic."""
    entity_states = {}
    for topic, payload in payloads.items():
        if topic.endswith("/config") and payload:
            config = json.loads(payload)
            state = payloads.get(config["state_topic"])
            if state and "value_template" in config:
                template = jinja2.Template(
                    config["value_template"], undefined=jinja2.StrictUndefined
                )
                state = template.render(value_json=json.loads(state))
            is_online = payloads.get(config["availability_topic"]) == "online"
            entity_states[config.get("name", "Occupancy")] = state if is_online else "unavailable"
    return entity_states


class Subscriber:
    """Records every message on the broker in `messages`, as (topic, payload) in arrival order."""

    def __init__(self):
        self.messages = []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda *_: self.client.subscribe("#")
        self.client.on_message = self.record_message

    def record_message(self, client, user_data, message):
        self.messages.append((message.topic, message.payload.decode()))

    def get_payload(self, topic):
        return dict(self.messages).get(topic)

    def get_entities(self):
        return render_entities(dict(self.messages))


@contextmanager
def subscribe_to_broker(port, ca_path=None, credentials=None):
    subscriber = Subscriber()
    if ca_path:
        subscriber.client.tls_set(str(ca_path))
    if credentials:
        subscriber.client.username_pw_set(*credentials)
    subscriber.client.connect("127.0.0.1", port)
    subscriber.client.loop_start()
    try:
        yield subscriber
    finally:
        subscriber.client.disconnect()
        subscriber.client.loop_stop()
