"""Outdoor airflow by ASHRAE 62.1's ventilation rate procedure: Voz = (Rp Pz + Ra Az) / Ez."""

import re
from dataclasses import dataclass
from typing import NamedTuple

LITERS_PER_CUBIC_METER = 1000


class OccupancyCategory(NamedTuple):
    """One row of ASHRAE 62.1's Table 6-1."""

    airflow_per_person: float  # Rp, in L/s
    airflow_per_m2: float  # Ra, in L/s
    people_per_100_m2: float


# By the site file's `use`. Each comment is the row's name in Table 6-1.
OCCUPANCY_CATEGORIES = {
    "office": OccupancyCategory(2.5, 0.3, 5),  # Office space
    "conference": OccupancyCategory(2.5, 0.3, 50),  # Conference/meeting
    "reception": OccupancyCategory(2.5, 0.3, 30),  # Reception areas
    "classroom": OccupancyCategory(5, 0.6, 35),  # Classrooms (age 9 plus)
    "lecture": OccupancyCategory(3.8, 0.3, 65),  # Lecture classroom
    "lecture_hall": OccupancyCategory(3.8, 0.3, 150),  # Lecture hall (fixed seats)
    "auditorium": OccupancyCategory(2.5, 0.3, 150),  # Auditorium seating area
    "library": OccupancyCategory(2.5, 0.6, 10),  # Libraries
    "restaurant": OccupancyCategory(3.8, 0.9, 70),  # Restaurant dining rooms
    "cafeteria": OccupancyCategory(3.8, 0.9, 100),  # Cafeteria/fast-food dining
    "retail": OccupancyCategory(3.8, 0.6, 15),  # Sales
}


def get_occupancy_category(use: str) -> OccupancyCategory:
    """Look up `use`, ignoring case, and taking a space or a hyphen as an underscore."""
    key = re.sub(r"[\s-]+", "_", use.strip().casefold())
    if key not in OCCUPANCY_CATEGORIES:
        raise ValueError(f"`use` must be one of {', '.join(OCCUPANCY_CATEGORIES)}, got {use!r}")
    return OCCUPANCY_CATEGORIES[key]


@dataclass(frozen=True)
class Ventilation:
    """One room's airflow rates in L/s, already divided by Ez."""

    airflow_per_person: float
    area_airflow: float
    design_occupancy: float

    def compute_airflow(self, occupancy: float | None) -> float:
        """Return the demand in L/s. An `occupancy` of None is taken as `design_occupancy`."""
        if occupancy is None:
            occupancy = self.design_occupancy
        return self.area_airflow + self.airflow_per_person * occupancy

    def compute_saved_volume(self, known_seconds: float, person_seconds: float) -> float:
        """Return the m³ saved in `known_seconds`, relative to constant design airflow."""
        vacant_person_seconds = self.design_occupancy * known_seconds - person_seconds
        return self.airflow_per_person * vacant_person_seconds / LITERS_PER_CUBIC_METER
