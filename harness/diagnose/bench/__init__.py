"""Times backends side by side, once their outputs are known to be right.

`operators.py` and `checks.py` make a `Work`, `contenders.py` starts the backends, and `rounds.py` takes them
through it in turns. `timed_session.py` is the part that runs where a backend does.
"""
