"""Two learners, each written out as one Numba loop, to show what composing parts costs.

They do the library's work (ties broken at random, every episode recorded) with every setting a
constant, an inline SFC64, and polynomials for the pendulum's sine, cosine and Gaussians.
"""

import math

import numpy as np
from numba import njit

inline = njit(forceinline=True, fastmath=True, error_model="numpy")

_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(13))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(13))
_EXP = tuple(1 / math.factorial(n) for n in range(13))


def q_learning(steps, seed=0, side=10):
    """The episodes' returns and lengths, and the value of the start."""
    row, column = np.divmod(np.arange(side**2)[:, None], side)
    row, column = row + np.array([-1, 0, 1, 0]), column + np.array([0, 1, 0, -1])
    moves = (row.clip(0, side - 1) * side + column.clip(0, side - 1)).astype(np.uint32)
    q, episodes = np.zeros((side**2, 4)), np.empty((steps // (2 * side - 2), 2))
    count = _q_learning(q, moves, episodes, steps, _words(seed))
    return episodes[:count], q[0].max()


def ac_rlstd(steps, seed=0):
    """The episodes' returns and lengths, and the value of the start."""
    episodes = np.empty((steps, 2))
    count, value = _ac_rlstd(episodes, steps, _words(seed))
    return episodes[:count], value


def _words(seed):
    return tuple(np.random.SFC64(seed).state["state"]["state"])


@inline
def _uniform(words):
    a, b, c, counter = words
    bits, u = a + b + counter, np.uint64
    words = b ^ (b >> u(11)), c + (c << u(3)), ((c << u(24)) | (c >> u(40))) + bits, counter + u(1)
    return np.int64(bits >> u(11)) * 2.0**-53, words


@inline
def _best(q, state):
    return max(max(q[state, 0], q[state, 1]), max(q[state, 2], q[state, 3]))


@njit(fastmath=True, error_model="numpy")
def _q_learning(q, moves, episodes, steps, words):
    alpha, epsilon, gamma = 0.2, 0.1, 0.99
    state, total, length, count = np.uint32(0), 0.0, 0, 0
    for _ in range(steps):
        draw, words = _uniform(words)
        if draw < epsilon:
            action = int(draw * (4 / epsilon))
        else:
            best, ties, action = _best(q, state), 0, 0
            for other in range(4):
                if q[state, other] == best:
                    ties, action = ties + 1, other
            if ties > 1:
                skip = int((draw - epsilon) / (1 - epsilon) * ties)
                for other in range(4):
                    if q[state, other] == best:
                        action, skip = other if skip == 0 else action, skip - 1
        column = np.uint32(action)
        successor = moves[state, column]
        total, length = total - 1.0, length + 1
        if successor == len(q) - 1:
            q[state, column] += alpha * (-1.0 - q[state, column])
            episodes[count, 0], episodes[count, 1] = total, length
            state, total, length, count = np.uint32(0), 0.0, 0, count + 1
        else:
            q[state, column] += alpha * (-1.0 + gamma * _best(q, successor) - q[state, column])
            state = successor
    return count


@inline
def _series(c, x):
    """Estrin's scheme, in which few products wait on each other."""
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x) + x2 * (c[2] + c[3] * x)
    middle = (c[4] + c[5] * x) + x2 * (c[6] + c[7] * x)
    high = (c[8] + c[9] * x) + x2 * (c[10] + c[11] * x) + x4 * c[12]
    return low + x4 * middle + (x4 * x4) * high


@inline
def _acceleration(angle, velocity, force):
    sin, cos = angle * _series(_SIN, angle * angle), _series(_COS, angle * angle)
    return (98.0 * sin - (force + velocity * velocity * sin) * cos) / (20 / 3 - cos * cos)


@inline
def _move(angle, v1, force):
    h = 0.1
    a1 = _acceleration(angle, v1, force)
    v2 = v1 + h / 2 * a1
    a2 = _acceleration(angle + h / 2 * v1, v2, force)
    v3 = v1 + h / 2 * a2
    a3 = _acceleration(angle + h / 2 * v2, v3, force)
    v4 = v1 + h * a3
    a4 = _acceleration(angle + h * v3, v4, force)
    return angle + h / 6 * (v1 + 2 * v2 + 2 * v3 + v4), v1 + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)


@inline
def _gaussian(distance):
    """exp(-d²/2) as the 64th power of a short series, which holds for the pendulum's range."""
    return _series(_EXP, distance * distance * (-0.5 / 64)) ** 64


@inline
def _features(angle, velocity):
    a, b, c = _gaussian(angle + math.pi / 4), _gaussian(angle), _gaussian(angle - math.pi / 4)
    u, v, w = _gaussian(velocity + 1.0), _gaussian(velocity), _gaussian(velocity - 1.0)
    return 1.0, a * u, a * v, a * w, b * u, b * v, b * w, c * u, c * v, c * w


@njit(fastmath=True, error_model="numpy")
def _ac_rlstd(episodes, steps, words):
    gamma, lam, rho, n = 0.95, 0.8, 500.0, 10
    f, theta = rho * np.eye(n), np.zeros((3, n))
    w, z, d, fz, df = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    angle, velocity, length, count = 0.0, 0.0, 0, 0
    x = x_start = _features(0.0, 0.0)
    for t in range(steps):
        left = right = 0.0
        for i in range(n):
            left += (theta[0, i] - theta[1, i]) * x[i]
            right += (theta[2, i] - theta[1, i]) * x[i]
        left, right = math.exp(min(left, 700.0)), math.exp(min(right, 700.0))
        stay = 1.0 / (left + 1.0 + right)
        policy = left * stay, stay, right * stay
        draw, words = _uniform(words)
        action = 0 if draw < policy[0] else 1 if draw < policy[0] + stay else 2

        angle, velocity = _move(angle, velocity, 50.0 * (action - 1))
        fallen, x_next = abs(angle) > math.pi / 2, _features(angle, velocity)
        reward, discount = (-1.0, 0.0) if fallen else (0.0, gamma)

        error, denominator = reward, 1.0
        for i in range(n):
            z[i], d[i], df[i] = gamma * lam * z[i] + x[i], x[i] - discount * x_next[i], 0.0
            error -= d[i] * w[i]
        for i in range(n):
            product = 0.0
            for j in range(n):
                product += f[i, j] * z[j]
                df[j] += d[i] * f[i, j]
            fz[i] = product
            denominator += d[i] * product
        scale = 1.0 / denominator
        for i in range(n):
            gain = fz[i] * scale
            w[i] += gain * error
            for j in range(n):
                f[i, j] -= gain * df[j]

        step = 0.01 * 1e6 / (1e6 + t) * error * scale  # error * scale is left under the new w
        for other in range(3):
            amount = step * ((other == action) - policy[other])
            for i in range(n):
                theta[other, i] += amount * x[i]

        x, length = x_next, length + 1
        if fallen or length == 1000:
            episodes[count, 0], episodes[count, 1] = reward, length
            angle, velocity, x, length, count = 0.0, 0.0, x_start, 0, count + 1
            z[:] = 0.0
    return count, (w * np.array(x_start)).sum()
