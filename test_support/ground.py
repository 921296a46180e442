"""Crowds of known density, seen through OpenCV's pinhole camera model."""

import cv2
import numpy as np

from headcount.analytics.density import GroundPlane
from test_support.views import make_people

IMAGE_SIZE = (800, 600)
RECTANGLE = [(-6, 18), (6, 18), (6, 34), (-6, 34)]  # meters


def project_ground_points(points, height, camera_height=10, pitch_degrees=22, yaw_degrees=0):
    """The camera is above the origin, and looks along +y."""
    pitch = cv2.Rodrigues(np.radians([90.0 + pitch_degrees, 0, 0]))[0]
    rotation = pitch @ cv2.Rodrigues(np.radians([0, 0, float(yaw_degrees)]))[0]
    world_points = np.column_stack([points, np.full(len(points), height - camera_height, float)])
    intrinsics = np.array([[800.0, 0, 400], [0, 800, 300], [0, 0, 1]])
    pixels, _ = cv2.projectPoints(world_points @ rotation.T, (0, 0, 0), (0, 0, 0), intrinsics, None)
    return pixels[:, 0]


def make_standing_crowd(per_m2, x_range=(-25, 25), y_range=(8, 55)):
    """Return ground positions on a square grid whose rows are parallel to no image border."""
    grid = np.mgrid[-70 : 70 : per_m2**-0.5, -70 : 70 : per_m2**-0.5].reshape(2, -1).T
    points = grid @ cv2.getRotationMatrix2D((0, 0), 41, 1)[:, :2]
    lower_bounds, upper_bounds = zip(x_range, y_range, strict=True)
    return points[((points > lower_bounds) & (points < upper_bounds)).all(axis=1)]


def photograph_crowd(positions, yaw_degrees=0):
    pixels = project_ground_points(positions, 1.6, yaw_degrees=yaw_degrees)
    return make_people(pixels[((pixels >= 0) & (pixels < IMAGE_SIZE)).all(axis=1)], IMAGE_SIZE)


def make_ground_plane(corners=RECTANGLE, yaw_degrees=0, camera_height_m=None):
    edges = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2)]
    return GroundPlane(
        size=IMAGE_SIZE,
        points=project_ground_points(corners, 0, yaw_degrees=yaw_degrees).tolist(),
        distances_m=[
            np.linalg.norm(np.subtract(corners[start_index], corners[end_index]))
            for start_index, end_index in edges
        ],
        camera_height_m=camera_height_m,
    )
