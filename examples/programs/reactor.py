"""A stand-in for an external simulator: a batch reactor A -> B -> C, integrated with a fixed time step.

Usage: python reactor.py TEMPERATURE K1 K2 E1 E2 ORDER

It prints the concentration of B at 12 times with six digits. It exits with an error if the integration diverges, and
about once in 30 calls for no reason.
"""

import math
import random
import sys

STEP = 0.125

temperature, k1, k2, e1, e2, order = map(float, sys.argv[1:])
if random.Random(" ".join(sys.argv[1:])).random() < 1 / 30:
    sys.exit("license server timed out")
a, b = 1.0, 0.0
for step in range(1, 49):
    heating = (temperature + step / 2 - 330) / 30
    first = k1 * math.exp(e1 * heating) * a**order
    a, b = a - STEP * first, b + STEP * (first - k2 * math.exp(e2 * heating) * b)
    if min(a, b) < 0:
        sys.exit("negative concentration")
    if step % 4 == 0:
        print(f"{b:.6g}")
