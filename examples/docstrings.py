"""Real text that needs no download: what SciPy's functions say of themselves, by subpackage."""

import importlib
import inspect

TOPICS = ["linalg", "ndimage", "signal", "special", "stats"]


def load_docstrings():
    """Return the opening of each public function's docstring, and the subpackage it is in."""
    topics = {}
    for topic in TOPICS:
        module = importlib.import_module(f"scipy.{topic}")
        for name in module.__all__:
            member = vars(module).get(name)
            if callable(member) and not inspect.isclass(member) and member.__doc__:
                topics[" ".join(member.__doc__.partition("Parameters")[0].split()[:40])] = topic
    return list(topics), list(topics.values())
