"""Comparison of JSON documents whose keys may have been renamed."""

from collections import Counter


def count_leaf_values(document):
    """Return the multiset of non-null scalars, in which `True` and `1` are distinct."""
    if isinstance(document, dict):
        document = list(document.values())
    if isinstance(document, list):
        return sum(map(count_leaf_values, document), Counter())
    return Counter() if document is None else Counter([(isinstance(document, bool), document)])
