"""Makes the user's optimiser for a learning rate that may be traced."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from peerjax.train._config import Config
from peerjax.train._records import Settings

_DEFAULT_LEARNING_RATE = 1e-3
# With one optimiser for each rate, every run computes the updates of them all.
_MOST_RATES = 16


def make_optimizer(config: Config, settings: Settings) -> optax.GradientTransformationExtraArgs:
    optimizer, rate, arguments = config.optimizer, settings.learning_rate, settings.optimizer_args
    if callable(optimizer):
        try:
            optimizer = optimizer(
                _DEFAULT_LEARNING_RATE if rate is None else rate, **arguments or {}
            )
        except jax.errors.ConcretizationTypeError as error:
            raise _NeedsNumbers(
                "The optimizer needs a plain number where it was given a traced setting. Scale a "
                "fixed schedule instead, as in `lambda rate: optax.adamw(lambda step: rate * "
                "schedule(step))`, where the schedule peaks at 1."
            ) from error
    elif rate is not None or arguments:
        raise ValueError(
            f"{'optimizer_args' if rate is None else 'learning_rate'} was given, but the optimizer "
            f"already has its own; pass a function of the rate, such as optax.adam, as the "
            f"optimizer."
        )
    return _with_extra_arguments(optimizer)


def with_traceable_rate(config: Config, settings: Settings) -> Config:
    """If the optimiser looks at its rate, as some schedules do, makes one for each rate in use."""
    rate = settings.learning_rate
    if rate is None or isinstance(rate, jax.core.Tracer):
        return config

    def probe(rate: jax.Array) -> None:
        first = jax.tree.map(lambda leaf: jnp.ravel(leaf)[0], settings.optimizer_args)
        make_optimizer(config, Settings(learning_rate=rate, optimizer_args=first))

    try:
        jax.eval_shape(probe, 1.0)
    except _NeedsNumbers:
        rates = tuple(np.unique(rate).tolist())
        if len(rates) > _MOST_RATES:
            raise
        return dataclasses.replace(config, optimizer=_ForEachRate(config.optimizer, rates))
    return config


def _with_extra_arguments(optimizer: Any) -> optax.GradientTransformationExtraArgs:
    if isinstance(optimizer, optax.MultiSteps):
        return optax.GradientTransformationExtraArgs(optimizer.init, optimizer.update)
    return optax.with_extra_args_support(optimizer)


class _NeedsNumbers(ValueError):
    pass


@dataclasses.dataclass(frozen=True)
class _ForEachRate:
    make: Callable[..., optax.GradientTransformation]
    rates: tuple[float, ...]

    def __call__(self, rate: jax.Array, **arguments: Any) -> optax.GradientTransformation:
        each = [_with_extra_arguments(self.make(one, **arguments)) for one in self.rates]
        place = jnp.abs(jnp.array(self.rates) - rate).argmin()

        def init(params: Any) -> optax.OptState:
            return jax.lax.switch(place, [one.init for one in each], params)

        def update(grads: Any, state: Any, params: Any = None, **extra: Any) -> Any:
            branches = [lambda one=one: one.update(grads, state, params, **extra) for one in each]
            return jax.lax.switch(place, branches)

        return optax.GradientTransformationExtraArgs(init, update)
