"""How a kind of step is declared, and the arguments that several kinds draw."""

STEPS = []


class UnsuitableError(Exception):
    """The step cannot be made of the arrays that there are."""


def step(weight):
    """Declare ``function(author)``, which returns a `Step`, and how often it is tried."""

    def register(function):
        STEPS.append((function, weight))
        return function

    return register


def require(condition):
    if not condition:
        raise UnsuitableError


def one_of(author, words):
    return author.choice(words.split())


def number(author, x):
    """A Python number that suits the dtype of `x`."""
    own = {"b": [True, False], "u": [0, 1, 2, 3], "i": [-1, 0, 1, 2], "f": [-1, 0, 2, 0.5, 2.0]}
    return author.choice(own.get(x.kind, [0, 2, 0.5, 1j]))


def axis_of(author, x):
    require(x.ndim)
    return author.randrange(-x.ndim, x.ndim)


def axes_of(author, x):
    some = tuple(axis for axis in range(x.ndim) if author.random() < 0.5)
    return author.choice([None, some, *range(-x.ndim, x.ndim)])


def index(author, extent, shape=None, signed=True):
    require(extent)
    shape = author.choice([0, 1, 5, min(extent, 70), extent]) if shape is None else shape
    return f"dense(places({author.token()}, {extent}, {shape}{', signed=False' * (not signed)}))"


def mask(author, shape):
    density = author.choice([0.02, 0.6, 1.0])
    return f"dense(numbers({author.token()}, {tuple(shape)}, 'bool', {density}))"


def _slice(author, extent):
    start, stop = sorted(author.randint(0, extent) for _ in range(2))
    ends = [":", ":", f"{start}:{stop}", f"{start}:", f":{stop}", "1:", ":-1"]
    return author.choice([*ends, "::-1", "::2", f"{start}::3", f"{stop}:{start}:-2"])


def basic_key(author, x, new_axes=True):
    """Slices and integers. It ends with an ellipsis, so that NumPy too gives a view."""
    items = [
        str(author.randrange(-extent, extent))
        if extent and author.random() < 0.15
        else _slice(author, extent)
        for extent in x.shape[: author.randint(1, 4)]
    ]
    if new_axes and author.random() < 0.1:
        items.insert(author.randint(0, len(items)), "None")
    return ", ".join([*items, "..."])


def advanced_key(author, x):
    require(x.ndim)
    axis, form = author.randrange(x.ndim), author.randrange(5)
    items = [_slice(author, extent) for extent in x.shape]
    if form == 0:
        return mask(author, x.shape[: axis + 1])
    if form == 1:
        items[axis] = mask(author, [x.shape[axis]])
    elif form == 2 or x.ndim == 1:
        items[axis] = index(author, x.shape[axis])
    else:  # Paired, or outer.
        first, second = sorted(author.sample(range(x.ndim), 2))
        count = min(author.choice([3, 70]), x.shape[first])
        items[first] = index(author, x.shape[first], count if form == 3 else (count, 1))
        items[second] = index(author, x.shape[second], count)
    return ", ".join(items)
