"""Every constant that a verdict depends on, with its source or its reason. docs/method.md gives the method.

"Tuned" means chosen on the tuning sets of benchmarks/accuracy.py, and on none of those that it reports.
"""

# The chance of calling a clean split a leak, and how the checks divide it.
ERROR_BUDGET = 0.01
FIT_SET_BUDGET = 0.9 * ERROR_BUDGET
TWINS_BUDGET = 0.09 * ERROR_BUDGET
COPY_BUDGET = 0.01 * ERROR_BUDGET
POWER = 0.8  # the usual convention: a stated leak is caught this often

# Which rows are the same row.
ROUNDING = 1e-5  # of a row's length: what batching alone does to one example's features
FEWEST_FEATURES = 8  # in fewer, different examples come that close by chance
MOST_PLACEHOLDERS = 20  # distinct values. More than that is a set that was reused
MOST_UNPROVEN = 3  # distinct values, where nothing shows that they cross classes

# The reader that scores how much a row resembles OOD rows.
SHRINKAGE = 0.1  # tuned; results barely move between 0.03 and 0.2
SMALL_GROUP = 300  # OOD rows. In a larger group, a row's paraphrases are too few to sway the mean
COMPANION_COSINE = 0.45  # tuned: two whitened OOD rows this alike may be paraphrases
STAND_OUT = 0.5  # tuned: their cosine distance must also be under this share of the group's median
MOST_COMPANIONS = 0.25  # of the group, so that most of it is always left to learn from

# The fit-set check.
CLASS_BUDGET = 0.5  # of its error budget, shared by the OOD classes
CLUSTER_BUDGET = 0.1  # shared by the clusters that stand in for classes when there are no labels
CLUSTER_ROWS = 30  # tuned: the mean size of a cluster
FEWEST_CLUSTERS, MOST_CLUSTERS = 8, 24  # tuned
NO_LIKENESS = 0.15  # tuned: an excess this unlike OOD rows is never a leak
LOW_LIKENESS = 0.5  # tuned: nor is one under this, if it falls short by LIKENESS_Z standard errors
LIKENESS_Z = 2.3  # one-sided, at the 1% level
FEWEST_TO_CLEAR = 10  # OOD rows. Fewer can show a leak but cannot rule one out
WEAK_SHARE = 0.1  # of the OOD rows may lie in classes that are too small or too like ID rows to clear
USUAL_CLASS_SHARE = 0.1  # of the fit set, as in CIFAR-10, where nothing better is known
USUAL_TEST_ROWS = 50  # of a class, as in ImageNet. An OOD set with fewer for each class is a sample
SPARED = 0.4  # tuned: repair spares this many suspects for each one that is likely clean
LEAKED_CLASS_SHARE = 0.5  # of a class that only the fit set has. If so many are suspects, the class is the leak

# Class twins.
TWIN_COSINE = 0.8  # tuned: twins had 0.86 or more, and other pairs 0.65 or less
SIMILAR_COSINE = 0.3  # a pair from here on is worth a note
TWIN_AUROC, TWIN_AUROC_LOW = 0.8, 0.65  # tuned: a reader's estimate and its lower bound must stay under these

# Duplicates.
LEAK_SHARE = 0.01  # of an OOD set, copied in the fit set. Fewer cannot move an AUROC by 0.01
RING = 20  # the neighbour whose distance is the yardstick for "near"
NEAR = 0.25  # tuned: a near copy lies within this share of the yardstick, and paraphrases began at 0.28
LOOSE, FEWEST_LOOSE = 0.4, 5  # tuned: re-encoded copies lie further off, and count when there are this many
