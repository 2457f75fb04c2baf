"""Batched pure functions: subspaces and their distances, scatter, and optimal transport."""

from pml_face.geometry.earth_mover import Flow, Matching, emd, point_cloud_emd
from pml_face.geometry.grassmann import (
    canonical_correlations,
    direction_overlaps,
    map_bases,
    principal_angles,
    projection_distance,
    projection_kernel,
    qr_normalise,
    ranks,
    subspaces,
)
from pml_face.geometry.scatter import pair_scatter, scatter_matrices
from pml_face.geometry.signature import Signature, ground_distances, signature
from pml_face.geometry.sinkhorn import (
    Scaling,
    Transport,
    sinkhorn_distance,
    sinkhorn_knopp,
    sinkhorn_knopp_log,
)

__all__ = [
    "Flow",
    "Matching",
    "Scaling",
    "Signature",
    "Transport",
    "canonical_correlations",
    "direction_overlaps",
    "emd",
    "ground_distances",
    "map_bases",
    "pair_scatter",
    "point_cloud_emd",
    "principal_angles",
    "projection_distance",
    "projection_kernel",
    "qr_normalise",
    "ranks",
    "scatter_matrices",
    "signature",
    "sinkhorn_distance",
    "sinkhorn_knopp",
    "sinkhorn_knopp_log",
    "subspaces",
]
