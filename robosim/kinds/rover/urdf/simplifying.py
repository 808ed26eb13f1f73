"""Reduces meshes to few triangles, by clustering their vertices on a grid (Lindstrom, 2000)."""

import numpy as np

from robosim.arrays import Floats, Ints
from robosim.kinds.rover.urdf.meshes import Mesh
from robosim.kinds.rover.urdf.reading import Reading

_FINEST = 1000  # cells across the robot
_FEW = 130  # triangles; a box or a cylinder is left as it is


def simplified(meshes: list[Mesh], size: float, triangles: int, reading: Reading) -> list[Mesh]:
    """Return the meshes on the finest grid that leaves at most so many triangles in all."""
    few = [mesh for mesh in meshes if len(mesh.faces) <= _FEW]
    spared = set(few if sum(len(mesh.faces) for mesh in few) < triangles / 3 else [])
    cell = size / _FINEST
    if sum(len(mesh.faces) for mesh in meshes) > 4 * triangles:
        cell *= 4
    while True:
        reading.check_time()
        grids = {mesh: _clusters(mesh, cell) for mesh in meshes if mesh not in spared}
        count = sum(len(faces) for _, faces in grids.values())
        count += sum(len(mesh.faces) for mesh in spared)
        if count <= triangles:
            break
        cell *= max(1.08, (count / triangles) ** 0.5)
    return [mesh if mesh in spared else _collapsed(mesh, *grids[mesh], cell) for mesh in meshes]


def _clusters(mesh: Mesh, cell: float) -> tuple[Ints, Ints]:
    """Return the cluster of each vertex, and the faces that still join three clusters.

    Vertices on the two sides of a thin plate share cells, so faces of both windings are kept.
    """
    cells = np.floor((mesh.vertices - mesh.vertices.min(axis=0)) / cell).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    clusters = np.unique(keys, return_inverse=True)[1]
    faces = clusters[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    faces = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    faces = faces[np.lexsort(faces.T[::-1])]
    return clusters, faces[np.diff(faces, axis=0, prepend=-1).any(axis=1)]


def _collapsed(mesh: Mesh, clusters: Ints, faces: Ints, cell: float) -> Mesh:
    """Put each cluster where it is nearest the planes of its faces, which keeps edges sharp."""

    def sums(groups: Ints, values: Floats) -> Floats:
        columns = values.reshape(len(values), -1).T
        return np.stack([np.bincount(groups, c, clusters.max() + 1) for c in columns], axis=1)

    means = sums(clusters, mesh.vertices) / np.bincount(clusters)[:, None]
    a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    normals /= np.sqrt(np.linalg.norm(normals, axis=1, keepdims=True)) + 1e-12  # weigh by area
    quadrics, pulls = np.zeros((len(means), 3, 3)), np.zeros((len(means), 3))
    for corner in clusters[mesh.faces].T:
        quadrics += sums(corner, normals[:, :, None] * normals[:, None, :]).reshape(-1, 3, 3)
        pulls += sums(corner, normals * ((a - means[corner]) * normals).sum(axis=1)[:, None])
    damping = 1e-3 * np.trace(quadrics, axis1=1, axis2=2) + 1e-18
    shifts = np.linalg.solve(quadrics + damping[:, None, None] * np.eye(3), pulls[..., None])
    vertices = means + shifts[..., 0].clip(-cell / 2, cell / 2)
    vertices = vertices.clip(mesh.vertices.min(axis=0), mesh.vertices.max(axis=0))
    used, faces = np.unique(faces, return_inverse=True)
    return Mesh(vertices[used], faces.reshape(-1, 3), mesh.colour)
