"""Result types, box operations and file output shared by all layers."""
