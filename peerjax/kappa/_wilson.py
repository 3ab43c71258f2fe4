"""Wilson's interval for a share."""

from peerjax.kappa._arrays import Array, namespace

Z95 = 1.96  # Standard errors on each side of a 95% range.


def wilson_interval(share: Array, rows: Array, z: Array = Z95) -> tuple[Array, Array]:
    """The limits for a `share` seen in `rows` trials, elementwise; no rows give 0 and 1.

    >>> [round(float(limit), 4) for limit in wilson_interval(0.0, 50)]
    [0.0, 0.0714]
    """
    xp = namespace(share, rows, z)
    centre = (rows * share + z**2 / 2) / (rows + z**2)
    reach = z * xp.sqrt(rows * share * (1 - share) + z**2 / 4) / (rows + z**2)
    return xp.maximum(centre - reach, 0), xp.minimum(centre + reach, 1)
