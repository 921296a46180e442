"""The fast gradient sign method (FGSM) on both frames of a pair (Eq. 10)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from headcount.core.array_types import FloatMap, ImageArray, ImageSize, ceil_divide, get_image_size
from headcount.datasets import Sample
from headcount.errors import UsageError
from headcount.inference.decoders.boxes import BoxDecoder
from headcount.inference.motion import compute_motion_image
from headcount.inference.prediction import ImagePrediction
from headcount.inference.preprocessing import pad_to_multiple, resize_image
from headcount.learn.data.batch import convert_to_tensor
from headcount.learn.data.box_targets import build_detection_targets
from headcount.learn.data.crop import Crop
from headcount.learn.data.size_estimation import estimate_head_sizes
from headcount.learn.export import load_network
from headcount.learn.losses.detection import DETECTION_LOSSES
from headcount.learn.models.compact_detector import CompactDetector
from headcount.learn.models.reference.mpsn import MPSN, STRIDE
from headcount.learn.recipe import NetworkRecipe
from headcount.media.image.reader import read_image


@dataclass(frozen=True)
class AttackResult:
    """The network's inputs and outputs at one epsilon."""

    image: ImageArray
    motion_image: ImageArray | None  # None for a single-stream network
    cam: FloatMap  # the class activation map, at stride 16
    prediction: ImagePrediction


@dataclass(frozen=True)
class _InputFrame:
    image: Tensor  # (1, 3, H, W) in 0..1, padded
    resized_size: ImageSize  # without the padding
    original_size: ImageSize


class FGSMAttack:
    def __init__(self, model_path: Path, samples_by_path: Mapping[Path, Sample]) -> None:
        """`samples_by_path` provides the labels of previous frames."""
        network, self._card = load_network(model_path)
        self._recipe = NetworkRecipe.model_validate(self._card.recipe["network"])
        if self._recipe.architecture not in ("detector", "mpsn"):
            raise UsageError(
                f"{model_path}: robustness takes compact-video, mpsn and fchd models, "
                f"got a {self._recipe.architecture} network"
            )
        self._network = cast(CompactDetector | MPSN, network.eval().requires_grad_(False))
        self._decoder, self._samples_by_path = BoxDecoder(self._card), samples_by_path

    def attack_sample(self, sample: Sample, epsilons: Sequence[float]) -> list[AttackResult]:
        """Perturb each frame to increase the loss for its own labels."""
        frame, previous_frame = self._read_frame_pair(sample)
        sign = previous_sign = self._compute_gradient_sign(sample, frame, previous_frame)
        if sample.previous_image_path and previous_frame is not frame and self._has_motion:
            if previous_sample := self._samples_by_path.get(sample.previous_image_path):
                previous_pair = self._read_frame_pair(previous_sample)
                previous_sign = self._compute_gradient_sign(previous_sample, *previous_pair)
            else:  # an unlabeled previous frame uses the labels of `sample`
                previous_sign = self._compute_gradient_sign(sample, previous_frame, previous_frame)
        return [
            self._run_network(
                frame,
                (frame.image + epsilon * sign).clamp(0, 1),
                (previous_frame.image + epsilon * previous_sign).clamp(0, 1),
            )
            for epsilon in epsilons
        ]

    @property
    def _has_motion(self) -> bool:
        return self._card.motion != "none"

    def _read_frame_pair(self, sample: Sample) -> tuple[_InputFrame, _InputFrame]:
        """Without a previous frame of the same size, return the same object twice."""
        frame = self._read_frame(sample.require_image_path())
        previous_path = sample.previous_image_path
        previous_frame = self._read_frame(previous_path) if previous_path else frame
        return frame, previous_frame if previous_frame.resized_size == frame.resized_size else frame

    def _read_frame(self, path: Path) -> _InputFrame:
        image = read_image(path, self._card.white_level)
        resized_image = resize_image(image, self._card.resize)
        padded_image = pad_to_multiple(resized_image, self._card.tiling.size_multiple)
        tensor = convert_to_tensor(padded_image[None], torch.device("cpu"))
        return _InputFrame(tensor, get_image_size(resized_image), get_image_size(image))

    def _compute_gradient_sign(
        self, sample: Sample, frame: _InputFrame, previous_frame: _InputFrame
    ) -> Tensor:
        """The gradient also flows through the motion stream, except with DIS flow."""
        image = frame.image.clone().requires_grad_()
        previous_image = image if previous_frame is frame else previous_frame.image
        outputs = self._network(image, self._compute_motion_input(image, previous_image))
        scale = np.divide(frame.resized_size, frame.original_size)
        crop = Crop(
            _convert_to_array(frame.image, frame.resized_size),
            sample.points * scale,
            estimate_head_sizes(sample) * scale.mean(),
            sample.ignore_boxes * np.tile(scale, 2),
            None if sample.boxes is None else sample.boxes * np.tile(scale, 2),
        )
        shape, rng = (image.shape[2], image.shape[3]), np.random.default_rng(0)
        targets = build_detection_targets([crop], shape, self._recipe, rng)
        losses = DETECTION_LOSSES[self._recipe.architecture](outputs, targets)
        sign = torch.autograd.grad(list(losses.values()), image)[0].sign()
        width, height = frame.resized_size
        sign[:, :, height:] = sign[..., width:] = 0  # the padding is not perturbed
        return sign

    def _compute_motion_input(self, image: Tensor, previous_image: Tensor) -> Tensor:
        if self._card.motion == "dis":
            size = ImageSize(image.shape[3], image.shape[2])
            frames = (_convert_to_array(image, size), _convert_to_array(previous_image, size))
            flow_image = compute_motion_image("dis", *frames, self._card.flow_levels_per_pixel)
            return convert_to_tensor(flow_image[None], image.device)
        return (
            (image - previous_image).abs() if self._card.motion == "difference" else previous_image
        )

    def _run_network(
        self, frame: _InputFrame, image: Tensor, previous_image: Tensor
    ) -> AttackResult:
        motion_input, size = self._compute_motion_input(image, previous_image), frame.resized_size
        outputs = self._network(image, motion_input)
        decoded_outputs = self._network.decode_outputs(outputs)
        scores, boxes = decoded_outputs["scores"][0].numpy(), decoded_outputs["boxes"][0].numpy()
        cam = self._network.compute_cam(outputs)[0].numpy()
        return AttackResult(
            _convert_to_array(image, size),
            _convert_to_array(motion_input, size) if self._has_motion else None,
            cam[: ceil_divide(size.height, STRIDE), : ceil_divide(size.width, STRIDE)],
            self._decoder.decode_outputs(scores, boxes, size, frame.original_size),
        )


def _convert_to_array(image: Tensor, size: ImageSize) -> ImageArray:
    """Convert (1, 3, H, W) in 0..1 to uint8, cropped to `size`."""
    values = (255 * image.detach()[0, :, : size.height, : size.width]).round()
    return values.permute(1, 2, 0).byte().contiguous().numpy()
