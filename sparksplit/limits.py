"""The stated limits. docs/scaling.md gives the reason for each."""

MAX_BINS = 4096
MAX_CLASSES = 1_000
FOLDS = 16  # that entities are hashed into
MAX_ENTITY_CLASSES = 60  # each is counted in every fold
MAX_SEGMENTS = 1_000
MAX_FEATURES = 20_000
MAX_SELECT_FEATURES = 6_000
MAX_PAIR_FEATURES = 200  # all of whose pairs are counted
MAX_FITTED_BINS = 200
MAX_ROWS = 2**53  # counts are held in doubles, which are exact up to here
MAX_LABEL = 1e50  # of a numeric one: its squares, times those of the weights, must fit a double
MAX_LISTED_VALUES = 10_000  # of a category whose split names them all
MAX_LISTED_BYTES = 16 * 2**20  # of the same values' text
MAX_HISTOGRAMS = 100_000  # features x segments (or tree nodes, or days) in one scan
MAX_HISTOGRAM_CLASSES = 1_000_000  # the same, times classes
MAX_KEPT_HISTOGRAM_CLASSES = 50_000  # the same, where whole histograms come back to the driver
MAX_KEPT_CELLS = 10_000_000  # values x classes of one category column in a Counts
MAX_KEPT_BYTES = 256 * 2**20  # of the same values' text

TOY_ROWS = 100  # a textbook's table is too small for anything to be significant
TIE = 1e-12  # gains this close are equal: far above rounding error, and far below any real difference
