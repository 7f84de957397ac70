import sqlite3
from contextlib import closing

from pymoo_stop.utils.fingerprint import ObjectFingerprint


def test_fingerprint_includes_data_after_unpicklable_object():
    with closing(sqlite3.connect(":memory:")) as connection:
        digests = [ObjectFingerprint({"simulator": connection, "load": load}).data.hexdigest() for load in (1, 2, 1)]
    assert digests[0] == digests[2] != digests[1]
