"""Tuned constants. They change how long a fit takes, never its result.

An element is one predictor value of one row. Compiled code holds the values that it was compiled
with, so a test can patch only those that Python reads.
"""

# Threads
MIN_ELEMENTS_FOR_THREADS = 110_000  # below it, starting a thread costs more than it saves
MIN_BYTES_FOR_MEMORY_CHECK = 2**28  # below it, importing psutil costs more than the risk is worth
ELEMENTS_PER_CALL = 5_000_000  # the builder returns to Python this often, so that Ctrl-C is prompt
MIN_CLASSES_FOR_CANCELLATION = 32  # with fewer, a kernel call is short enough for Ctrl-C to wait
ROW_COST_IN_ELEMENTS = 8  # moving and summing a row costs as much as searching this many elements

# Sorting
MIN_ELEMENTS_FOR_PARALLEL_SORT = 40_000  # fewer are sorted faster than a thread wakes
ELEMENTS_PER_SORT_BATCH = 110_000  # a batch's keys and ranks stay in the cache
ELEMENTS_PER_COPY = 2_000_000  # a smaller copy is faster than its dispatch to a thread
MAX_CODED_VALUES = 512  # a predictor with up to this many distinct values is ranked by hashing

# Split search
MAX_DENSE_CODES = 16  # with so few values, codes beat the sort order in a node of any size
MIN_ROWS_PER_CODE = 4  # with fewer, clearing and summing the codes' bins costs more than the rows
MAX_CODE_SPARSITY = 64  # in a node with under 1/64 of the rows, each code lookup misses the cache
ESTIMATE_FRACTION = 0.995  # the exact gain rarely falls below this fraction of a bound's estimate
ESTIMATE_FRACTION_WITH_TIES = 0.8  # lower, as the estimate may come from a cut between equal values
SURROGATE_BLOCK_ROWS = 8  # longer blocks are too rarely skipped

# Packed bounds
CUTS_PER_SEGMENT = 128  # amortizes a segment's square roots, and still narrows the exact scan
CUT_STRIDE = 8  # away from the ends only every eighth cut is evaluated, which loosens little
DENSE_EDGE_ROWS = 384  # nearer to an end, a stride is too large a fraction of the smaller side
VECTOR_LENGTH = 16  # segments are padded to this, since a loop's scalar remainder is slower

# Block bounds
MIN_ROWS_FOR_BLOCK_BOUNDS = 400  # among fewer rows, one block holds too much of the impurity
MIN_BLOCK_SHIFT = 4  # a block has at least 2**4 rows, to repay the impurities of its two sides
MAX_BLOCKS = 512  # more tighten the bound too little
BLOCK_ESTIMATE_FRACTION = 0.975  # an estimate from blocks is rough
MIN_ROWS_FOR_ONE_SIDED_BOUNDS = 128  # among fewer rows, nearly every block is a single row

# The main tree
INITIAL_BRANCH_CAPACITY = 48  # clearing larger tables costs more than a small tree
MAX_PREALLOCATED_BYTES = 2**28  # beyond it, tables only double when they are full
MIN_ELEMENTS_FOR_SHARDING = 400_000  # a smaller node is split faster than threads wake
MIN_ELEMENTS_FOR_LARGE_TREE = 800_000  # from here one tree keeps the threads busy
MIN_ELEMENTS_FOR_PARALLEL_SUBTREES = 110_000  # below it, threads cost more than they save
MIN_ELEMENTS_PER_SUBTREE = 40_000  # a smaller subtree is grown faster than it is dispatched
MIN_ELEMENTS_FOR_TWO_PASSES = 20_000  # below it, the extra kernel calls cost more than they save
MIN_CP_FOR_TWO_PASSES = 0.001  # at a lower cp, most splits survive whatever the root gains

# Cross-validation
ELEMENTS_PER_FOLD_BATCH = 700_000  # with fewer, the Python around a kernel call is measurable
MAX_CP_FOR_DEEP_FOLDS = 0.001  # deep folds get smaller batches, so that scoring overlaps growing
SCREENING_BLOCK_COUNTS = (64, 255)  # the second gives a tighter bound, at more cost in every node
MIN_SCREENED_FRACTION = 1 / 3  # dropping fewer predictors does not repay the verification
SCREENING_MARGIN = 0.7  # in the main tree; it leaves the folds room to differ

# Routing
ROUTING_BLOCK_ROWS = 512  # rows that descend together, so that their cache misses overlap
MAX_ROUTING_STEPS = 5  # between checks for finished rows; more are wasted on rows at a leaf
ELEMENTS_PER_ROUTING_CHUNK = 250_000  # columns are stacked this many values at a time, in cache

# The cp table
CP_ROWS_PER_TASK = 1024  # their running sums stay in the first-level cache
