"""Post-training quantization of an exported network to 8-bit integers."""
