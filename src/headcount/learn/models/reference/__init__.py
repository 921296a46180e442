"""The networks of the TopoCount and MPSN papers and their baselines."""
