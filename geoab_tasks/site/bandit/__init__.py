"""The contextual bandit that allocates pages to visitor clusters. Performs no I/O.

`Optimizer.to_dict` and `Policy.to_dict` are stored formats. A dataclass field's `alias` is its
stored key, and must not change.
"""
