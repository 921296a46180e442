"""The one place where media and a model are put together."""
