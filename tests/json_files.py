"""Documents for the tests of JSON Lines, and ways to compare what is read with them."""

QUESTION = {"role": "user", "content": "Is it cold in Zürich?"}
CALL = {"name": "weather", "arguments": {"unit": "C", "days": 1, "at": [47.4, 8]}}
CHATS = [
    {"messages": [QUESTION, {"role": "assistant", "content": None}]},
    {"messages": [QUESTION, {"role": "assistant", "tool_calls": [{"function": CALL}]}]},
    {"messages": [{"content": [{"type": "text", "text": "hi"}], "role": "user"}]},
]
KEYS = ["a", "b", "long key " * 9, "é", 'q"\\', "", "x/y"]
INTEGERS = [0, -1, 7, 2**53 + 1, 2**63 - 1, -(2**63), 2**63, 2**64 - 1, 2**64, -(10**30)]


def _maker(rng, depth):
    """A function that gives values which mostly have one type, so that columns do too."""
    kind = rng.randrange(7 if depth < 4 else 5)
    strays, nulls = rng.choice([0, 0, 0.1]), rng.choice([0, 0.2])
    integers = rng.sample(INTEGERS, 2) if rng.random() < 0.5 else range(-5, 500)
    inner = {k: _maker(rng, depth + 1) for k in rng.sample(KEYS, rng.randint(1, 3) * (kind > 4))}

    def make():
        if rng.random() < nulls:
            return None
        if rng.random() < strays:
            return _maker(rng, depth + 1)()
        if kind == 5:
            return [next(iter(inner.values()))() for _ in range(rng.randrange(4))]
        if kind == 6:
            return {key: member() for key, member in inner.items() if rng.random() >= strays}
        return [
            rng.random() < 0.5,
            rng.choice(integers),
            rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300),
            rng.choice([1, 0.25]),
            "".join(rng.choices('ab "\\/\n\t\0é\u2028😀{}[],', k=rng.choice([0, 3, 90]))),
        ][kind]

    return make


def random_documents(rng):
    makers = {key: _maker(rng, 0) for key in rng.sample(KEYS, rng.randint(1, 5))}
    return [
        {"id": n} | {k: make() for k, make in makers.items() if rng.random() < 0.9}
        for n in range(rng.randint(1, 12))
    ]


def as_read(rows):
    """With None for each top-level key that a row lacks."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [keys | row for row in rows]


def plain(value):
    """With lists in the place of arrays."""
    if isinstance(value, dict):
        return {key: plain(member) for key, member in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def rows_of(batches):
    """The rows of NumPy batches."""
    columns = [plain(batch) for batch in batches]
    return [
        dict(zip(c, row, strict=True)) for c in columns for row in zip(*c.values(), strict=True)
    ]
