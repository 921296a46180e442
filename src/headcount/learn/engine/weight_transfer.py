"""Initialization of a network from a model file."""

import logging
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from headcount.errors import ModelError, UsageError
from headcount.learn.export import load_network
from headcount.learn.models.factory import create_model_card
from headcount.learn.models.reference.topology_prior import FrozenTopologyPrior
from headcount.learn.models.weight_names import TOPOLOGY_PRIOR_PREFIX
from headcount.learn.recipe import NetworkRecipe
from headcount.model_card import ModelCard

logger = logging.getLogger(__name__)

# These architectures extend BackboneWithFPN, so each can start from another's trunk.
_TRUNK_ARCHITECTURES = {"compact", "detector"}
_TRUNK_PREFIXES = ("backbone.", "lateral_convs.", "top_down_convs.", "fusion_blocks.")
_TRUNK_RECIPE_KEYS = {"pretrained", "backbone", "widths", "blocks"}


@dataclass(frozen=True)
class WeightTransfer:
    """The weights, card and network settings that a run inherits from `source_path`."""

    source_path: Path
    weights: dict[str, Tensor]
    prefixes: tuple[str, ...]  # `weights` must cover exactly the target's names under these
    network_recipe: NetworkRecipe
    card: ModelCard

    @property
    def includes_backbone(self) -> bool:
        return self.prefixes != (TOPOLOGY_PRIOR_PREFIX,)

    def load_into(self, network: nn.Module) -> None:
        """Raises `ModelError` if a weight is missing, unexpected or of another shape."""
        state_dict = network.state_dict()
        retained_weights = {
            name: tensor
            for name, tensor in state_dict.items()
            if not name.startswith(self.prefixes)
        }
        try:
            network.load_state_dict(retained_weights | self.weights)
        except RuntimeError as error:
            raise ModelError(
                f"model {self.source_path}: its weights do not match the recipe's network ({error})"
            ) from None
        logger.info(
            "Loaded %d of %d tensors from %s", len(self.weights), len(state_dict), self.source_path
        )


def plan_weight_transfer(source_path: Path, target: NetworkRecipe) -> WeightTransfer:
    """Transfer the whole network, its trunk, or the network as `target`'s topology prior."""
    network, source_card = load_network(source_path)
    source = NetworkRecipe.model_validate(source_card.recipe["network"])
    weights, architectures = network.state_dict(), {source.architecture, target.architecture}
    if len(architectures) == 1 and bool(source.topology_prior) == bool(target.topology_prior):
        _log_overridden_keys(source_path, target, source)
        return WeightTransfer(source_path, weights, ("",), source, source_card)
    prefixes: tuple[str, ...]
    if target.topology_prior and source.architecture in ("compact", "unet"):
        if source_card.object_scale:
            raise UsageError(
                f"--init {source_path} is fitted to a fixed object scale; "
                "network.topology_prior needs a model trained with --recipe compact or topocount"
            )
        prefixes = (TOPOLOGY_PRIOR_PREFIX,)
        # The prior omits the source network's density and size heads.
        prior_names = FrozenTopologyPrior(source).network.state_dict()
        weights = {TOPOLOGY_PRIOR_PREFIX + name: weights[name] for name in prior_names}
        network_recipe = target.with_updates({"topology_prior": source})
    elif architectures <= _TRUNK_ARCHITECTURES and target.motion != "raft":
        prefixes = _TRUNK_PREFIXES
        weights = {name: tensor for name, tensor in weights.items() if name.startswith(prefixes)}
        network_recipe = target.with_updates(source.model_dump(include=_TRUNK_RECIPE_KEYS))
        _log_overridden_keys(source_path, target, network_recipe)
    else:
        raise UsageError(
            f"--init {source_path} holds a {_describe_network(source)}; "
            f"the recipe expects a {_describe_network(target)}"
        )
    card = create_model_card(network_recipe).with_updates(
        source_card.model_dump(include={"trained_on", "steps", "minutes"})
    )
    return WeightTransfer(source_path, weights, prefixes, network_recipe, card)


def _log_overridden_keys(
    source_path: Path, requested: NetworkRecipe, used_recipe: NetworkRecipe
) -> None:
    for key in sorted(requested.model_fields_set - {"topology_prior"}):
        requested_value, used_value = getattr(requested, key), getattr(used_recipe, key)
        if requested_value != used_value:
            message = "network.%s is %r as in %s, not the recipe's %r"
            logger.warning(message, key, used_value, source_path, requested_value)


def _describe_network(recipe: NetworkRecipe) -> str:
    if recipe.topology_prior:
        return f"{recipe.architecture} network with a topology prior"
    return f"{recipe.architecture} network" + (" with RAFT" if recipe.motion == "raft" else "")
