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
MOST_PLACEHOLDERS = 20  # distinct values. More than that is a set that was reused
MOST_UNPROVEN = 3  # distinct values, where nothing shows that they cross classes
FEWEST_IDENTICAL = 5  # rows of one set that share a value which few others do: it is likely a blank's

# Views of one example, which count once.
GROUP_RING = 64  # neighbours. A larger group must be named by the user
GROUP_CHANCE = 0.05  # views are closer than all but this share of ID test rows are to the fit set
GROUP_GAP = 0.8  # and lie within this share of the distance to the nearest row of another set
GROUPED_SHARE = 0.25  # of a set must have views, or those that seem to are chance

# The reader that scores how much a row resembles OOD rows.
SHRINKAGE = 0.05  # tuned; results barely move between 0.03 and 0.2
SMALL_GROUP = 300  # OOD rows. In a larger group, a row's paraphrases are too few to sway the mean
COMPANION_COSINE = 0.45  # tuned: two whitened OOD rows this alike may be paraphrases
STAND_OUT = 0.5  # tuned: their cosine distance must also be under this share of the group's median
MOST_COMPANIONS = 0.25  # of the group, so that most of it is always left to learn from

# The fit-set check.
CLASS_BUDGET = 0.5  # of its error budget, shared by the OOD classes
CLUSTER_BUDGET = 0.1  # shared by the clusters that stand in for classes when there are no labels
CLUSTER_COUNTS, CLUSTER_ROWS = (2, 6, 18, 50), 10  # tuned: a count is used if its clusters have this many rows
CLUSTER_LIKENESS = 0.6  # tuned: a cluster may be just the side of a class that faces a look-alike, so it needs more
# An excess below the OOD rows' own range withholds a clear: leaked rows may have drifted from them.
FRINGE_ROWS = (30, 60, 120, 240, 480)  # the fit and ID test rows that are most like the OOD rows
FRINGE_ID_SHARE = 0.12  # tuned: of the ID test rows that should be among them, at most
FRINGE_REACH = 0.4  # tuned: their median score, as a share of the OOD rows'
NO_LIKENESS = 0.15  # tuned: an excess this unlike OOD rows is never a leak
LOW_LIKENESS = 0.5  # tuned: nor is one under this, if it falls short by LIKENESS_Z standard errors
LIKENESS_Z = 2.3  # one-sided, at the 1% level
# Tuned: the level, likeness and share of ID test rows at which an excess among them withholds a clear.
ID_TEST_LEVEL, ID_TEST_LIKENESS, ID_TEST_EXCESS = 1e-4, 0.6, 0.06
FEWEST_TO_CLEAR = 10  # OOD rows. Fewer can show a leak but cannot rule one out
WEAK_SHARE = 0.1  # of the OOD rows may lie in classes that are too small or too like ID rows to clear
USUAL_CLASS_SHARE = 0.1  # of the fit set, as in CIFAR-10, where nothing better is known
LARGEST_CLASS_SHARE = 0.2  # an OOD set in proportion to more than this is several classes, or a larger sample
USUAL_TEST_ROWS = 50  # of a class, as in ImageNet. An OOD set with fewer for each class is a sample
SPARED = 0.4  # tuned: repair spares this many suspects for each one that is likely clean
LEAKED_CLASS_SHARE = 0.5  # of a class that only the fit set has. If so many are suspects, the class is the leak
LABELS_EXPLAIN = 0.5  # labels beat the estimate if they mark this share of its lower bound: look-alikes inflate it
COPIES_EXPLAIN = 0.8  # copies are only a sample of a class, so they must be nearly all of the estimate

# Class twins.
MARKED_AUROC = 0.75  # rows labelled −1 are OOD rows, and not rows without a label, if they look this much like them
FEWEST_IN_CORE = 12  # rows. Fewer are strays
# Tuned: fit rows reach the core if they pass one of these pairs of a share of a class's size and an evenness.
CORE_OF_THE_SET = ((0.6, 0.22), (0.25, 0.42), (0.05, 0.7))
CORE_CONFIRMED = 0.25  # tuned: the share of those rows that the classifier must find there too
CORE_OF_A_CLASS = ((0.6, 0.7),)  # one of many, which is more often close to an ID class by chance
TWIN_COSINE = 0.8  # tuned: twins had 0.86 or more, and other pairs 0.65 or less
SIMILAR_COSINE = 0.3  # a pair from here on is worth a note
TWIN_AUROC, TWIN_AUROC_LOW = 0.8, 0.65  # tuned: a reader's estimate and its lower bound must stay under these

# Duplicates.
LEAK_SHARE = 0.01  # of an OOD set, copied in the fit set. Fewer cannot move an AUROC by 0.01
DOUBLE_FILED_SHARE = 0.05  # of an OOD set, copied in an ID test or validation set
REUSED_SHARE = 0.5  # of a set. From here on it is the other set again
RING = 20  # the neighbour whose distance is the yardstick for "near"
NEAR = 0.25  # tuned: a near copy lies within this share of the yardstick, and paraphrases began at 0.28
CLASS_MATES = 0.5  # of the usual distance between class mates, which a near copy must stay under
SURELY_NEAR = 0.15  # of the yardstick. That close, a row is a copy even if ID test rows come closer
NEAR_IN_A_TABLE = 0.01  # a table's density varies too much for more than rounding to count
LOOSE, FEWEST_LOOSE = 0.4, 5  # tuned: re-encoded copies lie further off, and count when there are this many

# The classifier over ID and OOD classes. Each pair is the mean size of a cluster, and the most clusters.
CLASSIFIER_SHRINKAGE = 0.1
FIT_CLUSTERS, OOD_CLUSTERS = (80, 48), (50, 32)

# Misfiled rows. Each pair is a distance from the row's label in robust standard deviations, and the share of the
# other class's rows that it must outscore.
SURELY_MISFILED = (5, 0.25)
LIKELY_MISFILED = (3.75, 0.08)  # tuned: these rows are named
# Tuned: for the likely and for the sure rows, the fewest, and the least share of the OOD classes' size.
MISFILED_LEAK = ((7, 0.015), (4, 0.005))
MISFILED_DOUBT = ((7, 0.012), (3, 0))
MISFILED_DOUBT_IF_UNSURE = ((12, 0.012), (0, 0))
MISFILED_OF_ONE_CLASS = (8, 0.1)  # sure rows of one OOD class among many
LABELS_AGREE = 0.1  # of the way from chance to perfect. Labels that the features bear out less show nothing
# Tuned: where clusters stand in for the OOD classes, the limits of a leak and of a doubt are multiplied by these.
LEAK_CAUTION, DOUBT_CAUTION = 2, 1.3

# ID rows in an OOD set. All are tuned to withhold a clear from a quarter.
ID_SHARE, ID_EVENNESS = 0.23, 0.46
ID_SHARE_OF_MANY = 0.15
ID_NOTED = 0.05
PRESENT = 0.3  # a part of the fit set is an ID class if the ID test set has this share of the rows that it should

# Preprocessing.
NOTED_SCALE = 1.17  # the ratio of two sets' lengths. Memorised fit rows were up to 1.1 times as long
ID_SCALE, OOD_SCALE = 1.5, 4  # from here on, it is not nature's doing
ID_GAP = 0.5  # the squared distance between the fit and ID test means, as a share of a set's variance
ABSENT = 0.25  # the ID test set lacks a part of the fit set if it has under this share of the rows that it should
ABSENT_OF_A_CLASS = 0.3  # how large such parts must be together
FAR_AUROC = 0.97  # of Mahalanobis: the OOD rows lie outside the fit set
SHARED_STRUCTURE = 1.3  # how much more parallel than shuffled ones the ID classes' variations must be
SECOND_LOOK_LEVEL = 0.005  # of a test that can only withhold a clear
SECOND_LOOK_SHARE = 0.15  # of the fit and ID test rows, the most OOD-like, which that test compares
WITHOUT_DRIFT_LEVEL = 0.1  # tuned: of the same test, once the two sets' scores are aligned
MAIN_DIRECTIONS = 24
GIVEAWAY_SHARE = 0.3  # of the OOD rows lie outside the fit set's range in one column
REORDERED_NEARER, REORDERED_SEEN = 5, 0.3  # tuned: how much another order of a table's columns must help

# Training exposure, from logits.
FIRM = 0.25  # a row chooses an output firmly if it is surer than this share of the ID test rows
UNUSED, SPARE = 0.15, 0.75  # of the usual number of firm choices, at most: without labels, and with
CLAIMED = 0.3  # of an output's OOD rows must choose it firmly. An ID class's do three times in four
FEWEST_CLAIMS = 5
LOGITS_AGREE = 0.6  # features may be logits if their largest column gives this share of the fit labels
SIMILAR_NAME = 0.8  # difflib's ratio
