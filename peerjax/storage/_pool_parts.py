"""The stored name and fields of each part of a scorer. See `_parts` for the rules."""

from peerjax.pool import (
    Blend,
    Clusters,
    FoldModels,
    Forest,
    Kernel,
    Linear,
    Networks,
    Posterior,
    Predictor,
    SparseLinear,
)

POOL_PARTS: dict[str, tuple[type, str]] = {
    "Predictor": (
        Predictor,
        "column_names has_names encoder posterior class_weights classes pool_weights",
    ),
    "Posterior": (Posterior, "blend link confidence shares"),
    "Blend": (Blend, "parts maps offset"),
    "Linear": (Linear, "coefficients intercept"),
    "SparseLinear": (SparseLinear, "columns head"),
    "Kernel": (Kernel, "landmarks radius power head"),
    "Clusters": (Clusters, "directions logits head"),
    "Forest": (Forest, "directions roots children feature threshold values"),
    "Networks": (Networks, "kernels biases gains offset"),
    "FoldModels": (FoldModels, "models classes gain"),
}
