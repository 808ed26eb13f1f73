"""Fills triangles into a picture, with a z-buffer.

Corners stay in homogeneous coordinates, so none needs clipping (Olano and Greer, 1997).
"""

import math

import numpy as np

from robosim.arrays import Array, Floats, Image
from robosim.compiling import compiled


@compiled
def rasterise(
    image: Image, nearness: Array, seen: Floats, colours: Floats, opacity: float, texture: Image
) -> None:
    """Fill triangles wherever they are nearest. With a texture, a colour is its row and column."""
    height, width = nearness.shape
    # As linear functions of the pixel: each corner's weight, and then each ink, over the depth.
    edges, inks = np.empty((3, 3)), np.empty((3, 3))
    for n in range(len(seen)):
        corners, top, bottom, behind, volume = seen[n], np.inf, -np.inf, 0, 0.0
        for i in range(3):
            a, b = corners[(i + 1) % 3], corners[(i + 2) % 3]
            for k in range(3):
                edges[i, k] = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3]
            top, bottom = min(top, a[1] / a[2]), max(bottom, a[1] / a[2])
            behind, volume = behind + (a[2] <= 0), volume + edges[i, 2] * corners[i, 2]
        if behind == 3 or not abs(volume) > 1e-9:
            continue
        if behind:
            top, bottom = 0.0, float(height)
        inks[:], across, down, level = 0.0, 0.0, 0.0, 0.0
        for i in range(3):
            for k in range(3):
                edges[i, k] /= volume
                for channel in range(3):
                    inks[channel, k] += colours[n, i, channel] * edges[i, k]
            across, down, level = across + edges[i, 0], down + edges[i, 1], level + edges[i, 2]
        flat = opacity == 1 and not texture.size
        for k in range(3):
            flat &= np.abs(colours[n, 1, k] - colours[n, 0, k]) < 0.01
            flat &= np.abs(colours[n, 2, k] - colours[n, 0, k]) < 0.01
        for row in range(int(min(max(top, 0), height)), int(max(min(bottom + 1, height), 0))):
            y, first, last = row + 0.5, 0.0, width - 1.0
            for i in range(3):  # the stretch of this row in which no weight is negative
                slope, start = edges[i, 0], edges[i, 1] * y + edges[i, 2]
                if slope >= 0:
                    first = max(first, -start / abs(slope) - 0.500001)
                else:
                    last = min(last, -start / slope - 0.499999)
            begin, end = math.ceil(min(first, width)), math.floor(max(last, -1)) + 1
            if flat:  # as most of a picture is
                near = across * (begin + 0.5) + down * y + level
                _fill_flat(
                    image[row, begin:end], nearness[row, begin:end], near, across, colours[n, 0]
                )
                continue
            for column in range(begin, end):
                x = column + 0.5
                near = across * x + down * y + level
                if near > nearness[row, column] * 1.00001:
                    nearness[row, column], depth = near, 1 / near
                    red = (inks[0, 0] * x + inks[0, 1] * y + inks[0, 2]) * depth
                    green = (inks[1, 0] * x + inks[1, 1] * y + inks[1, 2]) * depth
                    blue = (inks[2, 0] * x + inks[2, 1] * y + inks[2, 2]) * depth
                    if texture.size:
                        i = min(max(int(red), 0), texture.shape[0] - 1)
                        j = min(max(int(green), 0), texture.shape[1] - 1)
                        red, green, blue = texture[i, j, 0], texture[i, j, 1], texture[i, j, 2]
                    for k, ink in enumerate((red, green, blue)):
                        old = image[row, column, k]
                        image[row, column, k] = int(old + opacity * (ink - old) + 0.5)


@compiled
def _fill_flat(pixels: Image, nearness: Array, first: float, across: float, ink: Floats) -> None:
    """Fill a stretch of a row with one opaque colour."""
    red, green, blue = int(ink[0] + 0.5), int(ink[1] + 0.5), int(ink[2] + 0.5)
    for n in range(len(nearness)):
        near = first + across * n
        if near > nearness[n] * 1.00001:
            nearness[n], pixels[n, 0], pixels[n, 1], pixels[n, 2] = near, red, green, blue
