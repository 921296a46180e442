"""The persistence loss (TopoCount, Eq. 1 and 2)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from headcount.core.array_types import BoolArray, round_up
from headcount.errors import UsageError
from headcount.topology import PersistencePairs, persistence_pairs

IntArray = NDArray[np.int64]


class PersistenceLoss(nn.Module):
    """Constrains each tile of a likelihood map to have one salient mode per point.

    In a tile with c points, the persistence of the c most persistent modes is subtracted and that
    of all others is added. The sum over tiles is divided by the batch's point count plus one, so
    the minimum is near -1 at any crowd size.

    Args:
        tile: The side of a tile, in pixels of the map.
        connectivity: 8 if diagonal pixels are adjacent, else 4.
        shift: Offset the tile grid randomly on each call, in training mode.
        generator: The CPU generator of the offsets; by default PyTorch's global one.
    """

    def __init__(
        self,
        tile: int = 50,
        connectivity: int = 8,
        shift: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if tile < 2:
            raise UsageError(f"tile must be at least 2 pixels, got {tile}")
        self.tile, self.connectivity, self.shift = tile, connectivity, shift
        self.generator = generator

    def forward(
        self,
        likelihood: Tensor,
        points: Sequence[Tensor],
        ignore: Tensor | None = None,
        truth: Tensor | None = None,
    ) -> Tensor:
        """Return the loss as a scalar of at least 32 bits, on the likelihood's device.

        Args:
            likelihood: (N, 1, H, W) in 0..1, on any device and of any float type.
            points: One (K, 2) tensor of x, y per image. Points outside the map are not counted.
            ignore: (N, 1, H, W) or (N, H, W), true for pixels to exclude along with their points.
            truth: The target map, shaped like `ignore`, with one blob above 0.5 per point. A point
                then counts in every tile that its blob overlaps. Without it, the part of a correct
                blob outside its point's tile is penalized.
        """
        _validate_inputs(likelihood, points, {"ignore": ignore, "truth": truth})
        values = likelihood[:, 0].to(torch.promote_types(likelihood.dtype, torch.float32))
        valid_mask = np.ones(values.shape, np.bool_)
        if ignore is not None:
            ignore = ignore.reshape(values.shape).bool()
            values = values.masked_fill(ignore.to(values.device), 0)
            valid_mask = ~ignore.cpu().numpy()
        _, height, width = values.shape
        offset = np.zeros(2, np.int64)
        if self.shift and self.training:
            offset = torch.randint(self.tile, (2,), generator=self.generator, device="cpu").numpy()

        pixel_indices = self._build_tile_indices(height, width, offset)
        pairs = self._compute_pairs(values.detach().cpu().numpy(), pixel_indices)
        if truth is None:
            counts = self._count_points(points, valid_mask, offset, pixel_indices.shape[:2])
        else:
            blob_masks = (truth.reshape(values.shape) > 0.5).cpu().numpy() & valid_mask
            counts = self._count_blobs(blob_masks, pixel_indices)

        is_rewarded = _rank_pairs(pairs) < counts.ravel()[pairs.image]
        image_indices, tile_indices = np.divmod(pairs.image, counts[0].size)
        critical_indices = pixel_indices.reshape(-1, self.tile**2)[
            tile_indices, np.stack([pairs.mode, pairs.saddle])
        ]
        critical_indices += image_indices * height * width
        modes, saddles = values.take(torch.from_numpy(critical_indices).to(values.device))
        signs = torch.from_numpy(np.where(is_rewarded, -1, 1)).to(values)
        return ((modes - saddles) * signs).sum() / (int(counts.sum()) + 1)

    def _compute_pairs(
        self, maps: NDArray[np.floating], pixel_indices: IntArray
    ) -> PersistencePairs:
        """The result's `image` field indexes the tiles of all maps."""
        tiles = maps.reshape(len(maps), -1).take(pixel_indices, axis=1)
        return persistence_pairs(
            tiles.reshape(-1, self.tile, self.tile), self.connectivity, torch.get_num_threads()
        )

    def _count_points(
        self,
        points: Sequence[Tensor],
        valid_mask: BoolArray,
        offset: IntArray,
        grid_shape: tuple[int, ...],
    ) -> IntArray:
        """Return the number of points per tile, (N, rows, columns)."""
        _, height, width = valid_mask.shape
        counts = np.zeros((len(points), *grid_shape), np.int64)
        for index, image_points in enumerate(points):
            xy = image_points.detach().cpu().double().numpy().reshape(-1, 2)
            x, y = xy[((xy >= 0) & (xy < (width, height))).all(axis=1)].astype(np.int64).T
            tile_positions = ((y + offset[1]) // self.tile, (x + offset[0]) // self.tile)
            np.add.at(counts[index], tile_positions, valid_mask[index, y, x])
        return counts

    def _count_blobs(self, masks: BoolArray, pixel_indices: IntArray) -> IntArray:
        """Return the number of blobs per tile. A tile entirely inside a blob counts 0."""
        pairs = self._compute_pairs(masks.astype(np.float32), pixel_indices)
        shape = (len(masks), *pixel_indices.shape[:2])
        counts = np.bincount(pairs.image[pairs.persistence > 0], minlength=math.prod(shape))
        return counts.reshape(shape)

    def _build_tile_indices(self, height: int, width: int, offset: IntArray) -> IntArray:
        """Return the flat pixel index of every tile element, (rows, columns, tile, tile).

        Tiles that extend past the map replicate its edge, which changes no persistence pair.
        """
        x, y = (
            (np.arange(round_up(size + start, self.tile)) - start).clip(0, size - 1)
            for size, start in zip((width, height), offset, strict=True)
        )
        return y.reshape(-1, 1, self.tile, 1) * width + x.reshape(1, -1, 1, self.tile)


def _rank_pairs(pairs: PersistencePairs) -> IntArray:
    """Return each pair's rank within its tile, by descending persistence."""
    order = np.lexsort((-pairs.persistence, pairs.image))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(pairs.image, pairs.image)
    return ranks


def _validate_inputs(
    likelihood: Tensor, points: Sequence[Tensor], maps: dict[str, Tensor | None]
) -> None:
    shape = tuple(likelihood.shape)
    if len(shape) != 4 or shape[1] != 1 or 0 in shape or not likelihood.is_floating_point():
        raise UsageError(f"likelihood must be floats (N, 1, H, W), got {likelihood.dtype} {shape}")
    if len(points) != shape[0]:
        raise UsageError(f"got {shape[0]} likelihood maps but {len(points)} tensors of points")
    for index, xy in enumerate(points):
        if not isinstance(xy, Tensor) or (xy.numel() and (xy.ndim != 2 or xy.shape[1] != 2)):
            actual = tuple(xy.shape) if isinstance(xy, Tensor) else type(xy).__name__
            raise UsageError(f"points[{index}] must be a tensor of shape (K, 2), got {actual}")
        if not xy.isfinite().all():
            raise UsageError(f"points[{index}] must be finite, got NaN or infinite values")
    for name, tensor in maps.items():
        if tensor is not None and tuple(tensor.shape) not in (shape, (shape[0], *shape[2:])):
            raise UsageError(f"{name} must have shape {shape}, got {tuple(tensor.shape)}")
