"""A package, so that the `browser` fixture is shared by these modules and ends with them."""
