import pymoo_stop as stop


def get_contents(knowledge_base):
    """Return the bytes of every array of every run, and its space."""
    return [
        [array.tobytes() for array in (run.points.x, *run.points.values, *run.history[1:4])] + [run.space.key]
        for run in knowledge_base
    ]


def add_runs(directory, *values):
    """Save one run for each of `values`, which is its name and its only objective value."""
    knowledge_base = stop.KnowledgeBase.load(directory, missing_ok=True)
    for value in values:
        knowledge_base.add([[0.5]], [value], name=str(value))
    knowledge_base.save(directory)
    return knowledge_base


def load_values(directory):
    return [run[-1].f[0] for run in stop.KnowledgeBase.load(directory)]


def find_text(directory, text):
    """Return the names of the files that contain `text`."""
    return [path.name for path in directory.iterdir() if text.encode() in path.read_bytes()]
