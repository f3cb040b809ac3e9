"""Load a MATLAB file in a process of its own, since scipy can crash on a damaged one.

It takes the file and a limit in bytes, and writes the size and, if that is within the limit, the variables.
"""

import math
import pickle
import sys

from scipy.io import loadmat, whosmat

if __name__ == "__main__":
    file, limit = sys.argv[1], int(sys.argv[2])
    variables = whosmat(file)
    if len({name for name, _, _ in variables}) < len(variables):  # scipy would keep only the last
        sys.exit("it has more than one variable of the same name")
    size = sum(8 * math.prod(shape) for _, shape, _ in variables)
    pickle.dump((size, loadmat(file, simplify_cells=True) if size <= limit else {}), sys.stdout.buffer)
