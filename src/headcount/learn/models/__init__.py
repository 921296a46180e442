"""Network architectures. `factory.build_network` builds one from a recipe.

Every network declares its `input_names`, takes RGB images (N, 3, H, W) in 0..1, and converts its
raw outputs to those of the model file with `decode_outputs`. Module attribute names are the weight
names in model files, so renaming one requires an entry in `weight_names`.
"""
