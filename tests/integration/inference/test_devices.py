import onnxruntime
import pytest

import headcount
from headcount.errors import DeviceError, UsageError
from test_support.paths import SAMPLE_IMAGE_PATH
from test_support.rooms import make_room_image

PROVIDERS = {"cuda": "CUDAExecutionProvider", "coreml": "CoreMLExecutionProvider"}
AVAILABLE_DEVICES = [
    name for name in PROVIDERS if PROVIDERS[name] in onnxruntime.get_available_providers()
]
MISSING_DEVICES = [name for name in PROVIDERS if name not in AVAILABLE_DEVICES]


@pytest.mark.gpu
@pytest.mark.parametrize("device", AVAILABLE_DEVICES)
@pytest.mark.parametrize("model", ["photo", "video"])
def test_accelerator_gives_same_points_as_cpu(device, model, monkeypatch):
    monkeypatch.setenv("HEADCOUNT_PRECISION", "float32")  # accelerators run the float graph
    expected = headcount.count(make_room_image(), model).points
    actual = headcount.count(make_room_image(), model, device=device).points
    assert actual == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(
    "command", [("count", SAMPLE_IMAGE_PATH), ("watch", SAMPLE_IMAGE_PATH), ("serve", "--check")]
)
def test_missing_provider_is_reported_with_its_requirements(run_cli, command):
    result = run_cli(*command, "--device", MISSING_DEVICES[0], status=1)
    assert f"no {MISSING_DEVICES[0]} provider; it needs" in result.stderr and not result.stdout


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_provider_that_fails_to_start_does_not_fall_back_to_cpu(monkeypatch):
    device = MISSING_DEVICES[-1]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [PROVIDERS[device]])
    with pytest.raises(DeviceError, match=device):
        headcount.count(SAMPLE_IMAGE_PATH, device=device)


def test_unknown_device_is_rejected():
    with pytest.raises(UsageError, match="one of cpu, cuda, coreml"):
        headcount.count(SAMPLE_IMAGE_PATH, device="gpu")
