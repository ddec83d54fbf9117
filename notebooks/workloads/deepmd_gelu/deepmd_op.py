"""One DeePMD-kit activation alone, with the two gradients that training on forces needs."""

from importlib import import_module, metadata

import numpy as np

PACKAGE = "deepmd" if metadata.version("deepmd-kit").startswith("2.") else "deepmd.tf"
import_module(f"{PACKAGE}.op")  # registers the custom op's gradients
ACTIVATIONS = import_module(f"{PACKAGE}.common").ACTIVATION_FN_DICT
env = import_module(f"{PACKAGE}.env")
tf = env.tf


def build(activation: str, x: np.ndarray) -> tuple:
    """Return a session, and tensors for the value and the first and second derivatives at x."""
    with tf.Graph().as_default():
        # Variables, since TensorFlow would copy a feed at each call and fold a constant away.
        held, upstream = tf.Variable(x), tf.Variable(np.ones_like(x))
        source = tf.identity(held)
        tensors = [ACTIVATIONS[activation](source)]
        for _ in range(2):
            tensors += tf.gradients(tensors[-1], source, upstream)
        session = tf.Session(config=env.get_tf_session_config())
        session.run(tf.global_variables_initializer())
    return session, tensors


def values(activation: str, x: np.ndarray) -> np.ndarray:
    """Return the value and both derivatives at x, one a row."""
    session, tensors = build(activation, x)
    with session:
        return np.stack(session.run(tensors))
