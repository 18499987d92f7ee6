"""The stated limits. docs/scaling.md gives the reason for each."""

MAX_BINS = 4096
MAX_CLASSES = 1_000
MAX_SEGMENTS = 1_000
MAX_FEATURES = 20_000
MAX_ROWS = 2**53  # counts are held in doubles, which are exact up to here
MAX_LISTED_VALUES = 10_000
MAX_TABLES = 100_000  # features x segments (or tree nodes, or days) in one scan
MAX_TABLE_CLASSES = 1_000_000  # the same, times classes
MAX_KEPT_TABLE_CLASSES = 50_000  # the same, where whole tables come back to the driver
MAX_KEPT_CELLS = 10_000_000  # values x classes of one category column in a Counts

TIE = 1e-12
