"""The health of an output that delivers over a network."""

import logging

logger = logging.getLogger(__name__)


class DeliveryStatus:
    """Base of outputs that are healthy only while delivery is confirmed.

    `error_message` is None only then, so an output is unhealthy from its construction.
    """

    name: str

    def __init__(self) -> None:
        self.error_message: str | None = "not started"
        self._logged_error_message: str | None = None

    def report_status(self, error_message: str | None, *, is_connecting: bool = False) -> None:
        """Set `error_message`, and log each new failure and each recovery once.

        With `is_connecting`, a confirmation is outstanding but not overdue, which is not logged.
        """
        self.error_message = error_message
        if is_connecting or error_message == self._logged_error_message:
            return
        self._logged_error_message = error_message
        if error_message:
            logger.warning("%s: %s", self.name, error_message)
        else:
            logger.info("%s: recovered", self.name)
