"""Arm NN's classic activation check, in the form that users write: operator, input, lambda."""

import numpy as np

VALUES = np.array(
    [-0.1, -0.2, -0.3, -0.4, 0.1, 0.2, 0.3, 0.4, -1, -2, -3, -4, 1, 2, 3, 4], np.float32
).reshape(4, 1, 4)


def test_relu(check_op):
    check_op("RELU", VALUES, lambda x: np.maximum(x, 0))


def test_relu6(check_op):
    check_op("RELU6", VALUES, lambda x: np.clip(x, 0, 6))


def test_logistic(check_op):
    check_op("LOGISTIC", VALUES, lambda x: 1 / (1 + np.exp(-x)))


def test_tanh(check_op):
    check_op("TANH", VALUES, lambda x: np.tanh(x))


def test_elu(check_op):
    check_op("ELU", VALUES, lambda x: np.where(x > 0, x, np.exp(x) - 1))


def test_hard_swish(check_op):
    check_op("HARD_SWISH", VALUES, lambda x: x * np.clip(x + 3, 0, 6) / 6)
