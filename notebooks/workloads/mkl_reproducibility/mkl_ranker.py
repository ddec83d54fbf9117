"""Trains a small text ranker with a match-matrix layer in Paddle, on the subject's MKL.

The data are synthetic. Each word has a topic; a query and its relevant document lean to the same
topic, and an irrelevant document to another. Quality is PNR, as in the report: pairs of documents
in the right order, divided by pairs in the wrong order.
"""

from functools import lru_cache
from typing import Any, Dict, Tuple

import numpy as np
from mkl_in_paddle import PLACE, describe, fluid  # noqa: F401 (describe goes into the record)
from mkl_inputs import CHANNELS, WIDTH

LENGTH = 11
TOPICS, WORDS_PER_TOPIC, ON_TOPIC = 8, 8, 0.4
HIDDEN = 16
BATCH, TEST_QUERIES = 8, 20_000
LEARNING_RATE = 0.01
SHAPES = {
    "words": (TOPICS * WORDS_PER_TOPIC, WIDTH),
    "match": (WIDTH, CHANNELS, WIDTH),
    "hidden": (CHANNELS * LENGTH, HIDDEN),
    "bias": (HIDDEN,),
    "score": (HIDDEN, 1),
}

Arrays = Dict[str, np.ndarray]


def examples(random: np.random.RandomState, queries: int) -> Arrays:
    """Every query with its relevant document, then every query with its irrelevant one."""

    def texts(topics: np.ndarray) -> np.ndarray:
        size = (queries, LENGTH)
        on_topic = random.random_sample(size) < ON_TOPIC
        topic = np.where(on_topic, topics[:, None], random.randint(TOPICS, size=size))
        return topic * WORDS_PER_TOPIC + random.randint(WORDS_PER_TOPIC, size=size)

    topic = random.randint(TOPICS, size=queries)
    other = (topic + random.randint(1, TOPICS, size=queries)) % TOPICS
    query = texts(topic)
    return {"query": np.vstack([query, query]), "document": np.vstack([texts(topic), texts(other)])}


HELD_OUT = examples(np.random.RandomState(2**31), TEST_QUERIES)


def feed(batch: Arrays) -> Dict[str, Any]:
    """A batch as Paddle's sequences."""
    return {
        name: fluid.create_lod_tensor(texts.reshape(-1, 1), [[LENGTH] * len(texts)], PLACE)
        for name, texts in batch.items()
    }


@lru_cache(maxsize=None)
def model(steps: int) -> Tuple[Any, Any, Any]:
    """The programs that initialize and train, and the margin of each pair of documents."""
    layers = fluid.layers
    start, training = fluid.Program(), fluid.Program()
    with fluid.program_guard(training, start), fluid.unique_name.guard():
        texts = [fluid.data(name, (None, 1), "int64", lod_level=1) for name in HELD_OUT]
        vectors = [layers.embedding(text, SHAPES["words"], param_attr="words") for text in texts]
        matches, _ = fluid.contrib.match_matrix_tensor(*vectors, CHANNELS, param_attr="match")
        # Not reduce_max: it gives a tied maximum its gradient twice, so one bit could double it.
        best = layers.pool2d(layers.reshape(matches, (-1, CHANNELS, LENGTH, LENGTH)), (1, LENGTH))
        hidden = layers.fc(best, HIDDEN, act="relu", param_attr="hidden", bias_attr="bias")
        scores = layers.fc(hidden, 1, param_attr="score", bias_attr=False)
        relevant, irrelevant = layers.split(scores, 2, dim=0)
        margin = relevant - irrelevant
        rate = layers.polynomial_decay(LEARNING_RATE, steps, end_learning_rate=0)
        fluid.optimizer.Adam(rate).minimize(layers.mean(layers.relu(1 - margin)))
    return start, training, margin


def margins(weights: Arrays, batch: Arrays) -> np.ndarray:
    """The model's margins by numpy, so that one judge scores what every MKL has trained."""
    words = weights["words"]
    table = np.einsum("qi,icj,dj->qdc", words, weights["match"], words, optimize=True)
    table, rows = table.reshape(-1, CHANNELS), batch["query"] * len(words)
    best = np.full((*rows.shape, CHANNELS), -np.inf, np.float32)
    for word in batch["document"].T:
        np.maximum(best, table.take(rows + word[:, None], axis=0), out=best)
    best = best.transpose(0, 2, 1).reshape(len(rows), -1)
    hidden = np.maximum(best @ weights["hidden"] + weights["bias"], 0)
    return np.subtract(*np.split(hidden @ weights["score"], 2))


def train(seed: int, steps: int, nudge: bool = False, snapshots: int = 20) -> Dict[str, Any]:
    """Train from `seed`; return the PNR on held-out queries, and one row of W along the way.

    With `nudge`, each initial weight of the match-matrix layer moves up to the next float32.
    """
    start, training, margin = model(steps)
    executor, scope = fluid.Executor(PLACE), fluid.Scope()
    executor.run(start, scope=scope)
    tensors = {name: scope.find_var(name).get_tensor() for name in SHAPES}
    random = np.random.RandomState(seed)
    for name, shape in SHAPES.items():
        values = (random.uniform(-1, 1, shape) / np.sqrt(shape[0])).astype(np.float32)
        if nudge and name == "match":
            values = np.nextafter(values, np.float32(np.inf))
        tensors[name].set(values, PLACE)

    path = {}
    for step in range(1, steps + 1):
        executor.run(training, feed(examples(random, BATCH)), scope=scope, use_program_cache=True)
        if step in (1, steps) or step % max(steps // snapshots, 1) == 0:
            path[step] = np.array(tensors["match"])[0].ravel()

    weights = {name: np.array(tensor) for name, tensor in tensors.items()}
    batch = examples(random, BATCH)
    (by_paddle,) = executor.run(training, feed(batch), [margin], scope=scope)
    np.testing.assert_allclose(margins(weights, batch), by_paddle, atol=1e-3)
    held_out = margins(weights, HELD_OUT)
    pnr = (held_out > 0).sum() / (held_out < 0).sum()
    return {"pnr": float(pnr), "steps": list(path), "weights": np.stack(list(path.values()))}
