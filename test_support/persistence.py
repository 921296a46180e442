"""An independent oracle for persistence pairs."""

import gudhi


def compute_gudhi_diagram(values, connectivity):
    """Return the sorted (mode, saddle) values of the superlevel sets of `values`."""
    # Top-dimensional cells are adjacent at their corners; vertices are not.
    cell_type = "top_dimensional_cells" if connectivity == 8 else "vertices"
    cubical_complex = gudhi.CubicalComplex(**{cell_type: -values.astype(float)})
    cubical_complex.compute_persistence()
    intervals = cubical_complex.persistence_intervals_in_dimension(0)
    return sorted((-birth, max(-death, float(values.min()))) for birth, death in intervals)
