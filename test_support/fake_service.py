"""The `headcount` command, with a fake predictor, and ONVIF discovery on loopback only."""

import os
from unittest import mock

from headcount.cli import main
from test_support.predictors import make_fake_predictor

if __name__ == "__main__":
    discovery_address = ("127.0.0.1", int(os.getenv("DISCOVERY_PORT", "0")))  # 0 sends nothing
    with (
        mock.patch("headcount.service.server.load_predictor", return_value=make_fake_predictor()),
        mock.patch("headcount.service.server.WS_DISCOVERY_ADDRESS", discovery_address),
    ):
        main()
