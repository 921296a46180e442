"""MPSN's two streams in front of Hugging Face's DETR transformer (Table 3)."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from headcount.errors import MissingExtraError
from headcount.learn.models.layers import convert_to_xyxy
from headcount.learn.models.reference.mpsn import STRIDE, TwoStreamBackbone
from headcount.learn.recipe import NetworkRecipe

_PRETRAINED_MODEL_ID = "facebook/detr-resnet-50"


class TwoStreamDETR(TwoStreamBackbone):
    """Maps frames and their motion images to 100 predictions per decoder layer.

    class logits: (6, N, 100, 2) for head and no object.
    boxes:        (6, N, 100, 4) center and size, normalized by the image size.
    image size:   (2,) width and height.
    """

    def __init__(self, recipe: NetworkRecipe, pretrained: bool) -> None:
        super().__init__(recipe, pretrained)
        config = get_detr_config()
        from transformers import DetrForObjectDetection

        detr: Any = (
            DetrForObjectDetection.from_pretrained(
                _PRETRAINED_MODEL_ID,
                config=config,
                ignore_mismatched_sizes=True,
                use_safetensors=True,
            ).train()
            if pretrained
            else DetrForObjectDetection(config)
        )
        self.projection = nn.Conv2d(self.channels[0], config.d_model, 1)
        self.position_embedding = detr.model.position_embedding
        self.query_embedding = detr.model.query_position_embeddings
        self.encoder, self.decoder = detr.model.encoder, detr.model.decoder
        self.class_head, self.box_head = detr.class_labels_classifier, detr.bbox_predictor

    def forward(self, images: Tensor, motion_images: Tensor) -> list[Tensor]:
        features = self.projection(self.extract_features(images, motion_images))
        mask = torch.ones_like(features[:, 0], dtype=torch.float32)
        positions = self.position_embedding(features.shape, features.device, torch.float32, mask)
        positions, tokens = (x.flatten(2).transpose(1, 2) for x in (positions, features))
        memory = self.encoder(inputs_embeds=tokens, spatial_position_embeddings=positions)
        queries = self.query_embedding.weight.expand(images.shape[0], -1, -1)
        hidden_states = self.decoder(
            inputs_embeds=torch.zeros_like(queries),
            spatial_position_embeddings=positions,
            object_queries_position_embeddings=queries,
            encoder_hidden_states=memory.last_hidden_state,
        ).intermediate_hidden_states
        # Summing the mask keeps the size dynamic in the exported graph.
        size_wh = STRIDE * torch.stack([mask[0, 0].sum(), mask[0, :, 0].sum()])
        boxes = self.box_head(hidden_states).float().sigmoid()
        return [self.class_head(hidden_states).float(), boxes, size_wh]

    def decode_outputs(self, outputs: list[Tensor]) -> dict[str, Tensor]:
        """Return the last layer's scores (N, 100) and boxes (N, 100, 4)."""
        class_logits, boxes, size_wh = outputs
        centers, sizes = boxes[-1, ..., :2] * size_wh, boxes[-1, ..., 2:] * size_wh
        return {
            "scores": class_logits[-1].softmax(dim=2)[..., 0],
            "boxes": convert_to_xyxy(centers, sizes, dim=2),
        }


@cache
def get_detr_config() -> Any:
    """Return DETR's default configuration without dropout, which keeps runs reproducible."""
    try:
        from transformers import DetrConfig  # an optional dependency that is slow to import
    except ModuleNotFoundError as error:
        raise MissingExtraError("detr", error) from None
    return DetrConfig(num_labels=1, auxiliary_loss=True, dropout=0.0)
