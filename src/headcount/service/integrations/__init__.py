"""Outputs for building systems. Each polls the rooms' state, so none can block inference."""
