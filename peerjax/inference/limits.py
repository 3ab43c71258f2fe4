"""How many classes there may be, and how few rows make one rare."""

MAX_CLASSES = 1000
# A class with fewer rows than this is kept, with a warning.
RARE_ROWS = 5
