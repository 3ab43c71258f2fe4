"""The job in PyTorch: the same network, initial weights' law, loss, noise and optimiser."""

import itertools
import math
import time
from collections.abc import Callable, Iterator

import torch

from experiments.speed._job import (
    BATCH,
    E0,
    E1,
    ELR_MOMENTUM,
    ELR_STRENGTH,
    INPUTS,
    LEARNING_RATE,
    ROWS,
    TEST_ROWS,
)

Data = tuple[torch.Tensor, torch.Tensor]
Batch = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
Forward = Callable[[torch.Tensor], torch.Tensor]
Network = tuple[Forward, list[torch.Tensor]]

# Batches are drawn about this many rows at a time, so that few runs do not pay for it each step.
_DRAWN_ROWS = {"cpu": 2**12, "cuda": 2**22}


def single(width: int, device: torch.device) -> Network:
    """One model, with plain matrix products."""
    layers = [
        (_uniform((outputs, inputs), inputs, device), _zeros((outputs,), device))
        for inputs, outputs in itertools.pairwise((INPUTS, width, width, 1))
    ]

    def forward(rows: torch.Tensor) -> torch.Tensor:
        rows = rows[0]
        for layer in layers[:-1]:
            rows = torch.nn.functional.linear(rows, *layer).relu_()
        return torch.nn.functional.linear(rows, *layers[-1]).view(1, -1)

    return forward, list(itertools.chain(*layers))


def batched(width: int, runs: int, by_column: bool, device: torch.device) -> Network:
    """Many models in `baddbmm`; `by_column` is the layout that peerjax uses for narrow ones."""
    layers = [
        (
            _uniform(
                (runs, outputs, inputs) if by_column else (runs, inputs, outputs), inputs, device
            ),
            _zeros((runs, outputs, 1) if by_column else (runs, 1, outputs), device),
        )
        for inputs, outputs in itertools.pairwise((INPUTS, width, width, 1))
    ]

    def forward(rows: torch.Tensor) -> torch.Tensor:
        rows = rows.mT if by_column else rows
        for depth, (kernel, bias) in enumerate(layers):
            rows = rows.relu_() if depth else rows
            rows = torch.baddbmm(bias, *((kernel, rows) if by_column else (rows, kernel)))
        return rows.view(runs, -1)

    return forward, list(itertools.chain(*layers))


def peer_coefficients(labels: torch.Tensor) -> torch.Tensor:
    """The expected sigmoid peer loss at α = 1 is `sum(sigmoid(scores) * coefficients)`."""
    return (labels.mean(-1, keepdim=True) - labels) * (2 / (labels.shape[-1] - 1))


def train(
    network: Network, runs: int, steps: int, data: Data, compiled: bool = False
) -> tuple[list[float], float]:
    """Each run's clean test accuracy, and the seconds that the steps alone took."""
    forward, (features, _) = network[0], data
    batches = _batches(features, _flipped(runs, data), peer_coefficients)
    risk = torch.compile(_peer_risk, dynamic=False) if compiled else None

    def backward(rows: torch.Tensor, coefficients: torch.Tensor, _: torch.Tensor) -> None:
        if risk:
            risk(forward, rows, coefficients).backward()
        else:
            forward(rows).sigmoid().backward(coefficients)

    return _descend(network, backward, itertools.islice(batches, steps), runs, data)


def train_elr(network: Network, steps: int, data: Data) -> tuple[list[float], float]:
    """As `train`, for one model. With two classes, each row's target is a pair of numbers."""
    targets = torch.zeros(ROWS, 2, device=data[0].device)

    def backward(rows: torch.Tensor, labels: torch.Tensor, numbers: torch.Tensor) -> None:
        scores = network[0](rows)[0]
        chances = torch.stack([-scores, scores], 1).sigmoid().clamp(1e-4, 1 - 1e-4)
        target = targets[numbers[0]].lerp_(chances.detach(), 1 - ELR_MOMENTUM)
        targets[numbers[0]] = target
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(scores, labels[0])
        (entropy + ELR_STRENGTH * torch.log1p(-(target * chances).sum(1)).mean()).backward()

    batches = _batches(data[0], _flipped(1, data), lambda labels: labels)
    return _descend(network, backward, itertools.islice(batches, steps), 1, data)


def _peer_risk(forward: Forward, rows: torch.Tensor, coefficients: torch.Tensor) -> torch.Tensor:
    return (forward(rows).sigmoid() * coefficients).sum()


def _flipped(runs: int, data: Data) -> torch.Tensor:
    labels = data[1]
    flipped = torch.rand(runs, ROWS, device=labels.device) < torch.where(labels == 1, E1, E0)
    return torch.where(flipped, 1 - labels, labels)


def _descend(
    network: Network, backward: Callable[..., None], batches: Iterator[Batch], runs: int, data: Data
) -> tuple[list[float], float]:
    (forward, parameters), (features, labels) = network, data
    optimizer = torch.optim.Adam(parameters, LEARNING_RATE, fused=True)
    wait_for(labels.device)
    began = time.perf_counter()
    for batch in batches:
        optimizer.zero_grad()
        backward(*batch)
        optimizer.step()
    wait_for(labels.device)
    seconds = time.perf_counter() - began
    with torch.no_grad():
        scores = forward(features[:TEST_ROWS].expand(runs, -1, -1))
    return ((scores > 0) == labels[:TEST_ROWS]).float().mean(1).tolist(), seconds


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def _batches(features: torch.Tensor, noisy: torch.Tensor, prepare: Forward) -> Iterator[Batch]:
    """The rows, what `prepare` makes of their labels, and their numbers."""
    runs, device = len(noisy), noisy.device
    steps = max(1, min(100, _DRAWN_ROWS[device.type] // (runs * BATCH)))
    while True:
        chosen = torch.randint(TEST_ROWS, ROWS, (steps, runs, BATCH), device=device)
        rows = features.index_select(0, chosen.view(-1)).view(*chosen.shape, INPUTS)
        labels = noisy.expand(steps, -1, -1).gather(2, chosen)
        yield from zip(rows, prepare(labels), chosen, strict=True)


def _uniform(shape: tuple[int, ...], inputs: int, device: torch.device) -> torch.Tensor:
    limit = math.sqrt(3 / inputs)
    return torch.empty(shape, device=device).uniform_(-limit, limit).requires_grad_()


def _zeros(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    return torch.zeros(shape, device=device, requires_grad=True)
