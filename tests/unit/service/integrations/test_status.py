import logging

from headcount.service.integrations.status import DeliveryStatus


class ExampleOutput(DeliveryStatus):
    name = "example"


def test_output_is_unhealthy_before_any_confirmation():
    assert ExampleOutput().error_message


def test_each_failure_and_recovery_is_logged_once(caplog):
    output = ExampleOutput()
    with caplog.at_level(logging.INFO, "headcount"):
        output.report_status("connecting", is_connecting=True)
        for error_message in (None, "refused", "refused", "timed out", None, None):
            output.report_status(error_message)
    assert caplog.messages == ["example: refused", "example: timed out", "example: recovered"]
