"""The topology of likelihood maps, in NumPy: persistence pairs, dot maps, and peak extraction."""

from headcount.topology.pairs import PersistencePairs, persistence_pairs

__all__ = ["PersistencePairs", "persistence_pairs"]
